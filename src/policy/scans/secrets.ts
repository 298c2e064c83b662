import { anyOf, type Detectors, matching } from "./detector.js";

/** What documentation and templates put where a secret would go. */
export const PLACEHOLDER = /example|placeholder|redacted|changeme|your[_-]?|x{6}|\*{3}|\.{3}|^[<$%{[]/i;

const isReal = (found: string) => !PLACEHOLDER.test(found);
/** A generated key has digits and both cases, which a name made of words does not. */
const isRandom = (found: string) => isReal(found) && /\d/.test(found) && /[a-z]/.test(found) && /[A-Z]/.test(found);
const isOpenAi = (found: string) => isRandom(found) || /^sk-(or-v1-)?[\da-f]{32,}$/.test(found);
const hasCapital = (found: string) => /[A-Z]/.test(found);
const isInUrl = (found: string) => isReal(found) && !/^(pass(word|wd)?|pwd|secret|token)$/i.test(found);
const isBearer = (found: string) => isReal(found) && /\d|=$/.test(found);

const token = (pattern: RegExp, accepts = isReal) =>
  matching(new RegExp(`(?<![\\w-])(?:${pattern.source})`, "g"), accepts);

function isJwt(found: string): boolean {
  return Buffer.from(found.slice(0, found.indexOf(".")), "base64url").includes('"alg"');
}

/** Not code, such as `password = request.form.password`, and not prose, such as `password: required`. */
function isLiteral(found: string, match: RegExpExecArray): boolean {
  const quoted = /["']/.test(match[0].charAt(match[0].length - found.length - 1));
  if (!isReal(found) || (!quoted && /^[A-Za-z_]\w*(\.[A-Za-z_]|[([])/.test(found))) return false;
  return /[A-Za-z]/.test(found) && /[\d!@#$%^&*]/.test(found) && (quoted || !/^[a-z]+(_[a-z]+)+\d?$/.test(found));
}

export const SECRET_CHECKS = { isReal, isOpenAi, hasCapital, isJwt, isInUrl, isBearer, isLiteral };

export const SECRETS: Detectors = {
  private_key: matching(
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s{1,8}(?:Proc-Type|DEK-Info|Version|Comment):.{0,80}){0,3}\s{1,20}[A-Za-z\d+/]{20}[A-Za-z\d+/=\s]{0,16000}(?:-----END [A-Z ]{0,40}-----)?/g,
  ),
  aws: token(/(?:AKIA|ASIA)[A-Z2-7]{16}(?![A-Za-z\d])/),
  github: token(/gh[pousr]_[A-Za-z\d]{36,251}|github_pat_\w{50,240}/),
  gitlab: token(/gl(?:pat|rt|dt)-[\w.-]{20,300}/),
  anthropic: token(/sk-ant-[a-z]{2,8}\d\d-[\w-]{20,300}/),
  openai: token(/sk-(?!ant-)[\w-]{20,300}/, isOpenAi),
  google: token(/AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30,2000}/),
  slack: token(/x(?:ox[abeprs]|app)-\d[\w-]{18,250}|hooks\.slack\.com\/services\/T\w{6,14}\/B\w{6,14}\/\w{20,40}/),
  stripe: token(/(?:[rs]k_(?:live|test)|whsec)_[A-Za-z\d]{20,250}/),
  npm: token(/npm_[A-Za-z\d]{36}/),
  pypi: token(/pypi-AgE[\w-]{50,1000}/),
  huggingface: token(/hf_[A-Za-z]{34}(?!\w)/),
  sendgrid: token(/SG\.[\w-]{22}\.[\w-]{43}/),
  killcord: token(/kc[a-z]_[\w-]{32}(?![\w-])/, hasCapital),
  jwt: token(/eyJ[\w-]{8,2000}\.eyJ[\w-]{4,16000}\.[\w-]{10,2000}/, isJwt),
  password: anyOf(
    matching(/:\/\/[^\s:/@"']{0,64}:(?<value>[^\s/@"']{3,128})(?=@[\w[])/g, isInUrl),
    matching(/(?:Bearer|Basic) (?<value>[\w.~+/-]{16,2000}={0,2})/g, isBearer),
    matching(
      /(?:passw(?:or)?d|passphrase|secret|(?:api|access|secret|private)[_-]?key|(?:api|auth|access|refresh)[_-]?token)["']?(?: {0,2}[:=] {0,2}| is )["']?(?<value>[^\s"',;=][^\s"',;]{7,199})/gi,
      isLiteral,
    ),
  ),
};
