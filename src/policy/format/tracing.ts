// What a policy says of traces: the content to keep, and the spans to record.
import { isRecord } from "../../text/record.js";
import { type CaptureSettings, FIELDS, LARGEST_CAPTURE } from "../capture.js";
import type { Policy } from "../policy.js";
import { choice, fieldPath, number, orOff, orOn } from "./scalars.js";
import { anyNumberOf, branch, described, record, refined, type Shape, wrongValue } from "./shape.js";

const EVERY_FIELD = Object.values(FIELDS).flat();

export const NO_CAPTURE: CaptureSettings = { fields: [], bytes: 32_768 };

const field = fieldPath(
  EVERY_FIELD,
  `true, false or fields of ${EVERY_FIELD.join(", ")}`,
  "[args.order_id, result.status]",
);

/** All of `every`, none, or those named. */
function some<T>(item: Shape<T>, every: readonly T[]): Shape<readonly T[]> {
  return refined(orOff(orOn(anyNumberOf(item))), (given) => (given === true ? every : given || []));
}

const fields = some(field, EVERY_FIELD);

export const capture: Shape<CaptureSettings> = branch(
  isRecord,
  refined(
    record(
      {
        fields: described("What to keep: true for all, or these fields.", fields),
        bytes: described(
          "The most bytes to keep of one field. The default is 32768.",
          number({ min: 256, max: LARGEST_CAPTURE, integer: true }),
        ),
      },
      { noun: "the capture settings", example: "capture: { fields: [args, result], bytes: 4096 }" },
    ),
    (given, path) => {
      if (!given.fields) throw wrongValue([...path, "fields"], undefined, "true, or the fields to keep");
      return { fields: given.fields, bytes: given.bytes ?? NO_CAPTURE.bytes };
    },
    () => ({ required: ["fields"] }),
  ),
  refined(fields, (given) => ({ ...NO_CAPTURE, fields: given })),
);

const OPTIONAL_SPANS = ["chain", "rule"] as const;

export const spans: Shape<Policy["spans"]> = some(choice(OPTIONAL_SPANS), OPTIONAL_SPANS);
