// The policy that a project starts with. One text serves all three clients, since a project may use several.
const RULES = String.raw`rules:
  # The client's own permission prompts still apply to all that is allowed here.
  - allow: "*"

  - deny: [Read, Write, Edit, MultiEdit, read_file, write_file, replace, apply_patch]
    id: secrets-files
    when: >-
      (name == "apply_patch" ? args.paths : [args.file_path]).exists(path, [
        ".env", ".env.local", ".env.development", ".development.local", ".env.staging", ".env.production",
        ".production.local", ".env.prod", ".netrc", ".pgpass", ".git-credentials", ".aws/credentials",
        "id_rsa", "id_ecdsa", "id_ed25519", ".pem", ".p12", ".pfx"
      ].exists(ending, path.lowerAscii().endsWith(ending)))
    reason: That file may hold secrets. Ask the user for what you need from it.
  - review: [Bash, Monitor, run_shell_command, exec_command, Grep, grep_search, read_many_files]
    id: secrets-named
    # The short list spares most calls the pattern, which is slow to load.
    when: >-
      (["command", "cmd", "path", "glob", "include_pattern"].map(key, key in args, args[key]) + args.?include.orValue([]))
      .exists(text,
        [".env", ".netrc", ".pgpass", ".pem", ".p12", ".pfx", "credentials", "id_"].exists(part, text.contains(part)) && (
          text.matches(r"(^|[^\w.-])\.env(\.(local|development|staging|production|prod))*($|[^\w.-])") ||
          text.matches(r"(\.(netrc|pgpass|pem|p12|pfx|(git-|aws/)credentials)|id_(rsa|ecdsa|ed25519))($|[^\w.-])")))
    reason: The call names a file that may hold secrets.

  - review: [Write, Edit, MultiEdit, write_file, replace]
    id: outside-project
    # The clients keep their plans and memories in the other folders.
    when: >-
      ![".", "~/.claude/plans", "~/.claude/projects", "~/.gemini/tmp"].exists(folder, inside(args.file_path, folder))
    reason: The file is outside the project.
  - review: NotebookEdit
    id: outside-project-notebooks
    when: '!inside(args.notebook_path, ".")'
    reason: The notebook is outside the project.
  - review: apply_patch
    id: outside-project-patches
    when: '!args.paths.all(path, inside(path, "."))'
    reason: The patch changes a file outside the project.

  - review: [Bash, Monitor, run_shell_command, exec_command]
    id: destructive-commands
    when: >-
      ["command", "cmd"].exists(key, key in args && runs_any(args[key], [
        "rm", "shred", "truncate", "dd", "mkfs", "sudo", "su", "doas", "pkill", "killall", "shutdown", "reboot",
        "git push", "git reset --hard", "git clean", "git restore", "git checkout --", "git checkout .",
        "git checkout -f", "git checkout --force", "git branch -D", "git stash drop", "git stash clear",
        "find -delete", "chmod -R", "chown -R", "npm publish", "docker system prune", "docker volume rm",
        "kubectl delete", "terraform apply", "terraform destroy", "dropdb"]))
    reason: The command may destroy work, or has a part that cannot be known before it runs.
  - review: PowerShell
    id: powershell
    reason: killcord cannot read PowerShell.

loops:
  # These wait for other work, and say the same until it is done.
  ignore: [TaskOutput, BashOutput, wait_agent, write_stdin, read_background_output]

# To cap a session:
# budgets:
#   - calls: 1000
`;

export function codingPolicy(folderName: string): string {
  const agent =
    folderName
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[.-]+|-+$/g, "")
      .slice(0, 64) || "coding";
  return `version: 1\nagent: ${JSON.stringify(agent)}\n${RULES}`;
}
