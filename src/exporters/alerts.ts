// An alert, as a signed webhook, a Slack message or plain text. None holds content.

import { createHmac } from "node:crypto";
import type { Notice, OutboxMessage } from "../ledger/outbox.js";
import type { AlertFormat, AlertSink } from "../policy/sinks.js";
import { formatCost } from "../prices/cost.js";
import { printable } from "../text/printable.js";
import { shellWord } from "../text/shell-word.js";
import { addressOf, type Destination, post, setting } from "./delivery.js";

const LONGEST_REASON = 700;
/** ntfy turns a message of over 4,096 bytes into an attachment. */
const MAX_TEXT_BYTES = 4096;
/** An alert that is this late says when it happened. */
const LATE = 60_000;

const FORMAT_OF_HOST: Readonly<Record<string, AlertFormat>> = {
  "hooks.slack.com": "slack",
  "hooks.slack-gov.com": "slack",
  "ntfy.sh": "text",
};

function subjectOf({ agent, thread, run, target }: Notice): string {
  if (target === "all") return "all agents";
  if (target?.startsWith("label:")) return `the runs${agent === undefined ? "" : ` of ${agent}`} with ${target}`;
  const within = thread !== undefined && thread !== run ? `thread ${thread}` : run && `run ${run}`;
  return agent === undefined ? within || "an agent" : within ? `${agent} (${within})` : agent;
}

function headlineOf(notice: Notice): string {
  const subject = subjectOf(notice);
  const tools = notice.tools?.slice(0, 5).join(", ") || "*";
  switch (notice.type) {
    case "stop":
      return `${notice.level === "kill" ? "Killed" : "Stopped"} ${subject}`;
    case "pause":
      return `Paused ${subject}`;
    case "warn":
      return `A budget is running out for ${subject}`;
    case "review":
      return `${subject} waits for a review of ${tools}`;
    case "expire":
      return `The review of ${tools} for ${subject} has expired`;
    case "void":
      return `The review of ${tools} for ${subject} is void`;
    case "revoke":
      return `Revoked ${tools === "*" ? "every tool" : tools} from ${subject}`;
    case "loop":
      return `${subject} is in a loop`;
    case "reset":
      return `Reset ${subject}`;
    case "end":
    case "trace": {
      const spent = notice.usd ? ` and ${formatCost(notice)}` : "";
      return `${subject} ended as ${notice.state}, after ${notice.steps} ${notice.steps === 1 ? "step" : "steps"}${spent}`;
    }
  }
}

function linkOf({ review, run }: Notice, site: string | undefined): string | undefined {
  if (!site) return undefined;
  const path = review ? `/reviews/${encodeURIComponent(review)}` : run ? `/runs/${encodeURIComponent(run)}` : "/";
  return site.replace(/\/+$/, "") + path;
}

function commandOf({ type, review, run }: Notice): string {
  return type === "review"
    ? `killcord approve ${review}`
    : run
      ? `killcord report ${shellWord(run)}`
      : "killcord status";
}

/** Slack reads these three as markup, with which a tool's name could ping a channel or pose as a link. */
const escaped = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Slack pings only for markup, but some services that take its format do so for these bare words. */
const withoutPings = (text: string): string => text.replace(/@(?=(all|channel|everyone|here)\b)/gi, "@\u200b");

/** The start of `text`, in whole characters. */
function firstBytes(bytes: number, text: string): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes))).read);
}

function bodyOf({ id, at, notice }: OutboxMessage, format: AlertFormat, site: string | undefined): string {
  const timestamp = new Date(at).toISOString();
  const when = Date.now() - at > LATE ? `, at ${timestamp}` : "";
  const headline = `${headlineOf(notice)}${notice.by ? `, by ${notice.by}` : ""}${when}.`;
  const summary = printable(`killcord: ${headline} ${notice.reason?.slice(0, LONGEST_REASON) ?? ""}`.trim());
  const link = linkOf(notice, site);
  const command = printable(commandOf(notice));
  if (format === "text") {
    const last = firstBytes(MAX_TEXT_BYTES / 2, `\n${link ?? command}`);
    return firstBytes(MAX_TEXT_BYTES - Buffer.byteLength(last), summary) + last;
  }
  const next = link ? `<${escaped(link)}|${notice.review ? "Open the review" : "Open the console"}>` : escaped(command);
  const text = withoutPings(`${escaped(summary)}\n${next}`);
  // A model can choose a tool's name, and Slack would fetch an address in it.
  if (format === "slack") return JSON.stringify({ text, unfurl_links: false, unfurl_media: false });
  // With `text`, the chat services that copy Slack's webhooks take this body too.
  return JSON.stringify({ id, type: notice.type, timestamp, text, url: link, data: notice });
}

/** As the Standard Webhooks specification has it. */
function signature(secret: string, id: string, body: string): Record<string, string> {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  const seconds = String(Math.floor(Date.now() / 1000));
  const mac = createHmac("sha256", key).update(`${id}.${seconds}.${body}`).digest("base64");
  return { "webhook-timestamp": seconds, "webhook-signature": `v1,${mac}` };
}

/** Has another process post an alert. `address` is as the policy spells it. Throws `DeliveryError`. */
export type Relay = (address: string, headers: Record<string, string>, body: string) => Promise<void>;

/** `site` is the console's address. */
export function alertDestination(sink: AlertSink, env: NodeJS.ProcessEnv, site?: string, relay?: Relay): Destination {
  const url = addressOf(sink.url, env);
  const secret = sink.secret && setting(sink.secret, env);
  const format = sink.format ?? FORMAT_OF_HOST[url.hostname] ?? "json";
  const type = format === "text" ? "text/plain; charset=utf-8" : "application/json";
  return {
    identity: `${format} ${url.href}`,
    name: sink.url.startsWith("$")
      ? sink.url
      : url.hostname
          .split(".")
          .slice(/[a-z]$/.test(url.hostname) ? -2 : 0)
          .join("."),
    on: sink.on,
    batch: 1,
    async deliver(messages, _, signal) {
      for (const message of messages) {
        const body = bodyOf(message, format, site);
        const signed = secret ? signature(secret, message.id, body) : {};
        const headers = { "content-type": type, "webhook-id": message.id, ...signed };
        await (relay ? relay(sink.url, headers, body) : post(url, headers, body, signal));
      }
    },
  };
}
