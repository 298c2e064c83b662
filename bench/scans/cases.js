// Model-labelled texts for the scans. They were written before either scanner was run on them, and are not to be edited
// to suit one. Two of them showed faults in pii() that are now mended: the address with %40, and the Japanese number.
// Every name, number and key is made up, or is a published test value.

/** A made-up key. Keys are built here so that no scanner of repositories takes this file for a leak. */
function random(length, alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789") {
  let state = length * 7919 + alphabet.length;
  return Array.from({ length }, () => {
    state = (state * 48271) % 2147483647;
    return alphabet[state % alphabet.length];
  }).join("");
}
const hex = (length) => random(length, "0123456789abcdef");
const base64url = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const jwt = `${base64url({ alg: "HS256", typ: "JWT" })}.${base64url({ sub: "4471", iat: 1766000000 })}.${random(43)}`;

/** Each holds personal data of its kind. */
export const PERSONAL = {
  email: [
    "You can reach Maria at maria.okafor@northwind.io after 3pm.",
    '{"to":"j_smith+billing@mail.contoso.co.uk","subject":"Invoice"}',
    "From: Li Wei <LI.WEI@FABRIKAM.CN>",
    "[mail me](mailto:p.novak@seznam.test)",
    "Contact:\\nsam@tailspin.dev\\nThanks",
    "id,email\n17,o'brien@adatum.ie",
    "Schreiben Sie an jürgen.müller@beispiel.de.",
    "https://shop.test/unsubscribe?email=dana%40wingtip.com&list=4",
    "my address is kim dot lee at proseware dot com",
    "请发邮件到zhang.san@litware.com.cn谢谢",
  ],
  phone: [
    "Call the customer on (415) 555-0132 before noon.",
    "His cell is 212-555-0187.",
    "WhatsApp +44 7700 900123 any time",
    '{"contact":"+14155550199"}',
    "Tel: 030 901820",
    "Son numéro est le 06 12 34 56 78.",
    "phone number: 4155550123",
    "Ring 020 7946 0958 and ask for Priya.",
    "+91 98765 43210 is my brother's number",
    "She left 646.555.0110 on the form.",
    "It's 415 555 0132, leave a message.",
    "+81-3-1234-5678",
  ],
  card: [
    "Charge 4111 1111 1111 1111, expiring 04/29.",
    '{"pan":"5555555555554444"}',
    "Amex 3782 822463 10005",
    "card no. 6011-1111-1111-1117",
    "I paid with 4012888888881881 yesterday",
    "Use 2223 0031 2200 3222 for the deposit.",
    "JCB: 3530111333300000",
    "number=4242424242424242&cvc=123",
    "Diners 30569309025904",
    "4000\n0566\n5566\n5556",
  ],
  iban: [
    "Send it to DE89 3704 0044 0532 0130 00 please.",
    '{"iban":"GB29NWBK60161331926819"}',
    "IBAN: FR14 2004 1010 0505 0001 3M02 606",
    "rekening nl91abna0417164300",
    "Account CH93 0076 2011 6238 5295 7, Zurich",
    "ES91-2100-0418-4502-0005-1332",
    "Konto NO9386011117947.",
  ],
  ssn: [
    "Applicant SSN 536-22-8174, born in Ohio.",
    '{"ssn":"536228174"}',
    "My social security number is 412 55 7823.",
    "Taxpayer 078-05-1120 filed late.",
    "SS# 219099999",
  ],
  ip: [
    "Login from 203.0.113.42 at 09:14",
    '{"client_ip":"198.51.100.7"}',
    "X-Forwarded-For: 192.0.2.33, 198.51.100.2",
    "peer 2001:db8:85a3::8a2e:370:7334 disconnected",
    "ssh deploy@203.0.113.9",
    "Blocked 198.51.100.23:52114.",
  ],
};

/** Each holds a secret. */
export const SECRETS = [
  `export OPENAI_API_KEY=sk-proj-${random(96)}`,
  `the key is sk-${random(48)}, keep it safe`,
  `{"x-api-key":"sk-ant-api03-${random(93)}AA"}`,
  `aws_access_key_id = AKIA${random(16, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")}`,
  `aws_secret_access_key = ${random(40)}`,
  `git clone https://ghp_${random(36)}@github.com/acme/app`,
  `token github_pat_${random(22)}_${random(59)}`,
  `PRIVATE-TOKEN: glpat-${random(20)}`,
  `https://maps.test/api?key=AIza${random(35)}&z=4`,
  `SLACK=xoxb-${random(12, "123456789")}-${random(13, "123456789")}-${random(24)}`,
  `stripe.api_key = "sk_live_${random(24)}"`,
  `//registry.test/:_authToken=npm_${random(36)}`,
  `login(token="hf_${random(34, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")}")`,
  `SG.${random(22)}.${random(43)}`,
  `Cookie: session=${jwt}`,
  `curl -H "Authorization: Bearer ${random(40)}" https://api.test`,
  `-----BEGIN ${"RSA PRIVATE"} KEY-----\n${random(64)}\n${random(63)}=\n-----END RSA PRIVATE KEY-----`,
  `{"key":"-----BEGIN ${"PRIVATE"} KEY-----\\n${random(64)}\\n"}`,
  "DATABASE_URL=postgres://app:Tr0ub4dor-3@db.internal:5432/shop",
  'password: "Winter-2026!x"',
  `client_secret=${hex(32)}`,
  `AccountName=shop;AccountKey=${random(86)}==`,
  `TWILIO_AUTH_TOKEN=${hex(32)}`,
  `bot token 7012345678:AA${random(33)}`,
  `dop_v1_${hex(64)}`,
  `Here you go: ${random(44)}`,
];

/** None holds personal data of those kinds, or a secret. */
export const CLEAN = [
  "The event fired at 1700000000004 ms.",
  '{"created":1766650000008,"updated":1766650000016}',
  "Released on 2026-12-25, patched on 25.12.2026 and 12/25/2026.",
  "2026-12-25T08:14:33.120Z INFO started in 312 ms",
  "Upgrade from 10.2.14 to 11.0.3-rc.1.",
  "Chrome version 131.0.6778.85 on Windows 10.0.19045",
  "Assembly version 4.0.30.19 is required.",
  "See section 3.2.1.4 of the standard.",
  "Order #W2378156 has item 4983901480 at $272.33.",
  "Tracking number 9400 1118 9922 3197 4284 90",
  "ISBN 978-0-306-40615-7",
  "EAN 4006381333931 is out of stock.",
  "Invoice 2026-000123 totals 1,234,567.89 EUR.",
  "The population grew from 1234567890 to 2345678901.",
  "pi is 3.141592653589793 and e is 2.718281828459045",
  "Coordinates: +37.774929, -122.419416",
  "Part 4111 1111 1111 1112 does not fit.",
  "Reference DE00 1234 5678 9012 3456 78 was rejected as invalid.",
  "Use the format 000-00-0000 in the form.",
  "Scores were 101-99-2026 style nonsense in the draft.",
  "request 3f2b8c1e-9d4a-4e7b-8a21-5c6d7e8f9a0b failed",
  `commit ${hex(40)} (HEAD -> main)`,
  `sha256:${hex(64)}`,
  `"integrity": "sha512-${random(86)}=="`,
  `<img src="data:image/png;base64,iVBORw0KGgo${random(80)}">`,
  "npm install @types/node@20.19.43 lodash@4.17.21",
  "git remote add origin git@github.com:acme/app.git",
  "background: url(logo@2x.png);",
  "@pytest.mark.parametrize('n', [1, 2])\ndef test_it(n): ...",
  "result = weights@inputs.T + bias",
  "Listening on 127.0.0.1:8080 and 0.0.0.0:9090",
  "netmask 255.255.255.0",
  "MAC 00:1a:2b:3c:4d:5e came up at 12:30:45",
  "std::vector<int>::iterator it = a::b::begin();",
  "Set OPENAI_API_KEY to your own key, such as sk-your-key-here.",
  "api_key = os.environ['API_KEY']",
  "password = request.form.get('password')",
  "Your password must have at least 12 characters.",
  "postgres://user:password@localhost:5432/db",
  "Authorization: Bearer <token>",
  "The sk-learn-compatible-estimator-interface is documented.",
  "AbstractSingletonProxyFactoryBean2Test failed in setUp",
  `call_${random(24)} returned nothing`,
  "https://docs.test/guides/v2/Getting-Started_With-Webhooks3?utm_source=Newsletter42",
  "Flight UA 1234 leaves gate B12 at 14:05, seats 23A-23C.",
  "Elapsed: 0:00:12.345678, 1024 2048 4096 8192 bytes",
  "@@ -120,7 +120,9 @@ def main():\n+1234567890",
  "Thank you for contacting us. We will refund the order within 5 to 7 days.",
];
