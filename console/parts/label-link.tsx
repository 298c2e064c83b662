import { Link } from "wouter";
import type { Labels } from "../../src/policy/subject.js";
import { withQuery } from "../api/client.js";
import { Name } from "./value.js";

/** A label, as a link to the runs that have it. A target cannot name one whose value is empty. */
export function LabelLink({ name, value }: { name: string; value: unknown }) {
  const label = <Name of={`${name}=${value}`} />;
  return value === "" ? label : <Link href={withQuery("/runs", { target: `label:${name}=${value}` })}>{label}</Link>;
}

export const LabelLinks = ({ of }: { of: Labels }) => (
  <span className="row">
    {Object.entries(of).map(([name, value]) => (
      <LabelLink key={name} name={name} value={value} />
    ))}
  </span>
);
