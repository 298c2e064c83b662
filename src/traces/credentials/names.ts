/** The source of a case-blind pattern for how the name of a field, a header, a variable or a flag ends. */
export const CREDENTIAL_ENDING = [
  "pass[_ -]?(?:wd|word|phrase|code)|secret|token|authori[sz]ation|cookies?|credentials?|bearer|secret_key_base",
  "(?:api|app|access|account|auth|client|encryption|functions|master|secret|session|signing|subscription|private)[_ .-]?key",
  // Alone, `pass` is a count of tests and `pwd` a folder.
  "p(?<=[_;-]p)(?:ass|wd?)|pass(?:(?<=dbpass)|(?<=keypass|sshpass)|(?<=storepass)|(?<=requirepass))|auth(?<![a-z]auth)",
].join("|");

const CREDENTIAL = new RegExp(`(?:${CREDENTIAL_ENDING})[^a-z]*$`, "i");

/** Whether what stands under this name is a credential, whatever it looks like. */
export const isCredential = (name: string): boolean => CREDENTIAL.test(name.slice(-100));

/** As `isCredential`, for a text that may as well be a sentence as a name. */
export const namesCredential = (text: unknown): boolean =>
  typeof text === "string" && /^[\w.:/@-]{1,100}$/.test(text) && isCredential(text);

const LABEL = /^(?:(?:header|parameter|param|field)_?)?(?:name|key)$|^header$/i;
const VALUE = /^(?:(?:header|parameter|param|field)_?)?val(?:ues?)?$/i;

export const NAME_PATTERNS = { CREDENTIAL, LABEL, VALUE };

/** The keys of `fields` that hold a credential which another field names, as in `{ name: "Cookie", value }`. */
export function labelledKeys(fields: readonly (readonly [string, unknown])[]): string[] {
  // A browser's cookie has any name at all.
  const labelled = fields.some(([key, value]) => key === "httpOnly" || (LABEL.test(key) && namesCredential(value)));
  const keys = fields.map(([key]) => key);
  const login = keys.some((key) => /^user(?:name)?$/i.test(key));
  return keys.filter((key) => (labelled && VALUE.test(key)) || (login && /^(?:pass|pwd?)$/i.test(key)));
}
