import { anyOf, type Detectors, leadOf, matching, type Span } from "./detector.js";

const digitsOf = (text: string) => text.replace(/\D/g, "");

const email = matching(
  /(?:@|%40)(?<=(?<before>[\w.%+'\u00c0-\u024f\u0370-\u052f-]{1,64})(?:@|%40))(?:[a-zA-Z\d\u00c0-\u052f-]{1,63}\.){1,8}[a-zA-Z\u0400-\u052f]{2,24}(?![\w-])/g,
  (found, match) =>
    !/^'?git@|\.(png|jpe?g|gif|svg|webp|js|ts|css|json|service)$/i.test(found) &&
    // A URL's user or password, and code such as a decorator on a diff's line.
    !/:\/\/[^\s/"']*$/.test(leadOf(match, 100)) &&
    /([^\W_]|[^\0-\x7f])(@|%40)/.test(found),
);

function passesLuhn(digits: string): boolean {
  let sum = 0;
  for (let i = 0; i < digits.length; i++) {
    const digit = Number(digits[digits.length - 1 - i]) * (i % 2 === 1 ? 2 : 1);
    sum += digit > 9 ? digit - 9 : digit;
  }
  return sum % 10 === 0;
}

/** The networks' first digits and lengths. One number in ten passes Luhn, but no card starts with a timestamp's 1. */
const ISSUED =
  /^(4(\d{12}|\d{15}|\d{18})|(5[0-8]\d\d|220[0-4]|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}|3(0[0-5]|[689]\d)\d{11}|(35\d\d|6011|6[2-7]\d\d)(\d{12}|\d{15}))$/;

const isBarcode = (digits: string) =>
  digits.length === 13 && [...digits].reduce((sum, digit, i) => sum + Number(digit) * (i % 2 ? 3 : 1), 0) % 10 === 0;

function isCard(found: string): boolean {
  const digits = digitsOf(found);
  return ISSUED.test(digits) && passesLuhn(digits) && !isBarcode(digits);
}

const card = anyOf(
  matching(
    /(?<![\w]|\d[.-])[2-6]\d{3}(?:\d{9,15}|([ .-])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\w|[.-]\d)/g,
    isCard,
  ),
  matching(/(?<![\w]|\d[.-])[346]\d{3}([ -])\d{4}\1\d{4}\1\d{4}\1\d{3}(?!\w|[.-]\d)/g, isCard),
);

/** Countries by the length of their IBANs. */
const IBAN_LENGTHS: Readonly<Record<number, string>> = {
  15: "NO",
  16: "BE",
  18: "DK FI FK FO GL NL SD",
  19: "MK SI",
  20: "AT BA EE KZ LT LU MN XK",
  21: "CH HR LI LV",
  22: "BG BH CR DE GB GE IE ME RS VA",
  23: "AE GI IL IQ OM SO TL",
  24: "AD CZ ES MD PK RO SA SE SK TN VG",
  25: "LY PT ST",
  26: "IS TR",
  27: "BI DJ FR GR IT MC MR SM",
  28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
  29: "BR EG PS QA UA",
  30: "JO KW MU YE",
  31: "MT SC",
  32: "LC",
  33: "RU",
};

const IBAN_LENGTH = new Map(
  Object.entries(IBAN_LENGTHS).flatMap(([length, countries]) =>
    countries.split(" ").map((country) => [country, Number(length)]),
  ),
);

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
const UUID_LENGTH = 36;

/** About one random UUID in 8,000 has groups that pass for an IBAN, check digits and all. */
function isInUuid(text: string, { start, end }: Span): boolean {
  return UUID.test(text.slice(Math.max(0, end - UUID_LENGTH), start + UUID_LENGTH));
}

function* iban(text: string): Iterable<Span> {
  for (const { 0: head, index: start } of text.matchAll(/(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?=(?:[ -]?[A-Za-z\d]){11})/g)) {
    const length = IBAN_LENGTH.get(head.slice(0, 2).toUpperCase()) ?? 0;
    let [compact, end] = ["", start];
    while (compact.length < length) {
      const next = /^[ -]?([A-Za-z\d])/.exec(text.slice(end, end + 2));
      if (!next) break;
      compact += next[1];
      end += next[0].length;
    }
    if (length === 0 || compact.length < length || /[A-Za-z\d]/.test(text.charAt(end))) continue;
    let rest = 0;
    for (const character of compact.slice(4) + head) {
      const value = Number.parseInt(character, 36);
      rest = (rest * (value > 9 ? 100 : 10) + value) % 97;
    }
    if (rest === 1 && !isInUuid(text, { start, end })) yield { start, end };
  }
}

const isSsn = (found: string) => /^(?!000|666|9)\d{3}(?!00)\d\d(?!0000)\d{4}$/.test(digitsOf(found));

const ssn = anyOf(
  matching(/(?<![\w-])\d{3}-\d\d-\d{4}(?!\w|-\d)/g, isSsn),
  matching(/(?:ssn|social security)(?<![a-z]ssn)[^\d\n]{1,20}(?<value>\d{3}[ .]?\d\d[ .]?\d{4})(?!\d)/gi, isSsn),
);

const looksLikeDate = (found: string) => /^\+?(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})(?!\d)/.test(found);

function isInternational(found: string): boolean {
  const digits = digitsOf(found.replace("(0)", ""));
  // A line that a diff adds starts with a plus too. Japan's +81-3-1234-5678 only starts as a date would.
  if (
    (looksLikeDate(found) && !/^\+\d\d?([./-]\d+){3}$/.test(found)) ||
    /^\+\d+\.\d+$/.test(found.replace(/^\+1\.\d{10}$/, ""))
  )
    return false;
  return digits.startsWith("1") ? /^1[2-9]\d{9}$/.test(digits) : digits.length >= 10 && digits.length <= 15;
}

/** Bare digits are a phone number only next to a word that says so: most are ids, amounts and times. */
const phone = anyOf(
  matching(
    /(?<![\w+.)\]])\+[1-9]\d{0,14}(?:[ .-]?\(\d{1,4}\)\d{0,4})?(?:[ .-]\d{1,10}){0,5}(?![\w])/g,
    isInternational,
  ),
  matching(/(?<![\w.+/-])(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]?|[2-9]\d\d([.-])\d{3}\1)\d{4}(?!\w|[.-]\d)/g),
  matching(
    /(?<![\w.,:+/-]|\d )(?:0[1-9]\d{0,3}|\(0[1-9]\d{0,3}\))(?:(?: \d{3,4}){2}| \d{6,8}|-\d{4}-\d{4}|([ .])\d\d\1\d\d\1\d\d\1\d\d)(?!\w|[ .:-]\d)/g,
    (found) => /^\d{10,11}$/.test(digitsOf(found)),
  ),
  matching(
    /(?<![a-z])(?:(?:tele|cell)?phone|tel|mobile|fax|whatsapp|(?:call|text|reach) (?:me|us|him|her|them))(?:[ _]?(?:number|no))?(?![a-z])[ "':=.#]{1,6}(?:(?:is|at|on)[ :]{1,2})?(?<value>\(?\d(?:[ ().-]{0,2}\d){6,14})(?!\w)/gi,
    (found) => !looksLikeDate(found) && !/^1\d{12}$/.test(found) && !/^\d+(\.\d{1,2}){1,}(\.|$)/.test(found),
  ),
);

const ip = anyOf(
  matching(
    /(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?!\w|\.\w)/g,
    (found, match) =>
      // This machine, a mask, or a version with four parts.
      !/^(0|127|255)\./.test(found) &&
      !/(version|release|build|section|\bv|\bver)[ "':=_.]{0,4}$|[=<>~]=$|[a-z][-/]$/i.test(leadOf(match, 14)),
  ),
  matching(
    /(?<![\w:.])[23f][\da-f]{3}:(?:[\da-f]{0,4}:){1,6}[\da-f]{1,4}(?![\w:])/gi,
    (found) => /\d/.test(found) && process.getBuiltinModule("node:net").isIPv6(found),
  ),
);

export const PERSONAL: Detectors = { email, phone, card, iban, ssn, ip };
