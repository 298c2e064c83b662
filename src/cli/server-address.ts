import { InputError } from "../errors.js";

export const DEFAULT_PORT = "4242";

export function originOf(typed: string): string {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new InputError("--url needs an address with no path, such as https://killcord.example.com.");
}
