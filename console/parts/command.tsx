import { useRef, useState } from "react";

/** Text to paste into a terminal. */
export function Command({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [said, say] = useState<readonly [text: string, word: string]>();

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      say([text, "Copied"]);
    } catch {
      // A page that is served without TLS has no clipboard.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      say([text, "Selected"]);
    }
  }

  return (
    <div className="command">
      <code ref={code}>{text}</code>
      <button type="button" className="small" onClick={copy}>
        {said?.[0] === text ? said[1] : "Copy"}
      </button>
    </div>
  );
}
