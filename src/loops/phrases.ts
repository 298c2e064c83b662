// Courtesy and waiting can be worded in endless ways that share no word, so likeness alone would miss them.

const anyOf = (...lists: string[]) => new RegExp(lists.join("|"), "iu");

export const COURTESY = anyOf(
  String.raw`\b(?:thanks?|thx|(?:very|most|re|are) welcome|pleasure|appreciat\w+|grateful|glad|happy to|likewise|cheers)\b`,
  String.raw`\b(?:(?:good)?bye|farewell|take care|see you|talk soon|all the best|good luck|best (?:wishes|of luck|regards))\b`,
  String.raw`\b(?:have an? \w+ (?:day|one|evening|week\w*)|you too|same to you|any ?time|no (?:problem|worries)|not at all)\b`,
  String.raw`\b(?:feel free|anything else|(?:too|so|very) kind|kind words|don.t mention it|great working)\b`,
  "gracias|de nada|un placer|adi[oó]s|hasta luego|igualmente|obrigad[oa]|merci|de rien|plaisir|au revoir|bonne journée",
  "danke|vielen dank|gern geschehen|bitte schön|tschüss|wiedersehen|grazie|prego|arrivederci|bedankt|dziękuję|teşekkür",
  "спасибо|благодар|не за что|до свидания|всего доброго|дякую|شكر|عفوا|مع السلامة|תודה|धन्यवाद|शुक्रिया|ขอบคุณ|cảm ơn",
  "[谢謝]|客[气氣]|再[见見]|辛苦|荣幸|祝[你您]|ありがと|どういたしまして|こちらこそ|お疲れ|さようなら|감사|고맙|고마워|천만에",
);

export const WAITING = anyOf(
  String.raw`\b(?:a?wait(?:s|ing)?|blocked (?:on|by|until)|standing by|on hold|holding (?:off|until|for)|after you|you go first)\b`,
  String.raw`\b(?:can(?:no|.)t|unable to|won.t) .{0,60}\b(?:until|without|before)\b|\bneed .{0,60}\b(?:first|before)\b`,
  String.raw`\b(?:once|as soon as|when) .{0,40}\b(?:sends?|finish\w*|done|ready|confirms?|approves?|provides?|delivers?)\b`,
  String.raw`\b(?:esperando|espero a|aguardando|j.attends|en attente|warte)\b`,
  "жду|ожидаю|等待|在等|等你|等着|待って|待ち|기다리",
);

export const CLAUSE_END = /[.,;:!?\n—。，、；！？]+/u;

/** Whether the clauses that fit `phrases` make up at least half of a text. */
function mostly(text: string, phrases: RegExp): boolean {
  let balance = 0;
  for (const clause of text.split(CLAUSE_END)) balance += (phrases.test(clause) ? 1 : -1) * clause.trim().length;
  return balance >= 0;
}

/** A message with no word in it, or one that is mostly thanks and farewells. */
export function saysNothing(text: string): boolean {
  return text.length <= 400 && (!/[\p{L}\p{N}]/u.test(text) || mostly(text, COURTESY));
}

/** A short message whose speaker waits for someone else. */
export function onlyWaits(text: string): boolean {
  return text.length <= 240 && WAITING.test(text);
}
