// The policy that a project starts with. One text serves all three clients, since a project may use several.
const RULES = `rules:
  # The client's own permission prompts still apply to all that is allowed here.
  - allow: "*"

  - deny: [Read, Write, Edit, MultiEdit, read_file, write_file, replace]
    id: secrets-files
    when: args.file_path.matches(SECRET)
    reason: That file may hold secrets. Ask the user for what you need from it.
  - deny: apply_patch
    id: secrets-patches
    when: args.paths.exists(path, path.matches(SECRET))
    reason: That file may hold secrets. Ask the user to change it.
  - review: [Grep, grep_search, read_many_files]
    id: secrets-searches
    when: >-
      has(args.path) && args.path.matches(SECRET) ||
      has(args.glob) && args.glob.matches(SECRET) ||
      has(args.include_pattern) && args.include_pattern.matches(SECRET) ||
      has(args.include) && args.include.exists(glob, glob.matches(SECRET))
    reason: The search names a file that may hold secrets.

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

  - review: [Bash, Monitor, run_shell_command]
    id: destructive-commands
    when: >-
      has(args.command) && runs_any(args.command, [
        "rm", "shred", "truncate", "dd", "mkfs", "sudo", "su", "doas", "pkill", "killall", "shutdown", "reboot",
        "git push", "git reset --hard", "git clean", "git restore", "git checkout --", "git checkout .",
        "git checkout -f", "git checkout --force", "git branch -D", "git stash drop", "git stash clear",
        "find -delete", "chmod -R", "chown -R", "npm publish", "docker system prune", "docker volume rm",
        "kubectl delete", "terraform apply", "terraform destroy", "dropdb"])
    reason: The command may destroy work, or has a part that cannot be known before it runs.
  - review: [Bash, Monitor, run_shell_command]
    id: secrets-commands
    when: has(args.command) && args.command.matches(SECRET)
    reason: The command names a file that may hold secrets.
  - review: PowerShell
    id: powershell
    reason: killcord cannot read PowerShell.

# Loop detection is on. To cap a session too:
# budgets:
#   - calls: 1000
`;

/** The name of a secrets file, as a whole word of a path or of a command. `.env.example` is not one. */
const SECRET = String.raw`r"(?i)(^|[^\w.-])(\.env(\.(local|dev|development|prod|production|staging|test))*|\.netrc|\.pgpass|\.git-credentials|id_(rsa|ecdsa|ed25519)|\.aws.credentials|[\w.-]+\.(pem|p12|pfx))($|[^\w.-])"`;

export function codingPolicy(folderName: string): string {
  const agent =
    folderName
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[.-]+|-+$/g, "")
      .slice(0, 64) || "coding";
  const rules = RULES.replaceAll("SECRET", () => SECRET);
  return `version: 1\nagent: ${JSON.stringify(agent)}\n${rules}`;
}
