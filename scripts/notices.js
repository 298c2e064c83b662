import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

function noticeOf(home) {
  const { name, version, license } = JSON.parse(readFileSync(join(home, "package.json"), "utf8"));
  const files = readdirSync(home).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts = files.map((file) => readFileSync(join(home, file), "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

/** The licences of the packages that a bundle's modules come from. */
export function noticesFor(moduleIds) {
  const homes = moduleIds.flatMap((id) => /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? []);
  const notices = [...new Set(homes)]
    .filter((home) => existsSync(join(home, "package.json")))
    .sort()
    .map(noticeOf);
  return `${notices.join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
