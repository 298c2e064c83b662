/** A response's body as text, or undefined if it has more than `most` bytes. It rejects if the body breaks off. */
export async function textUpTo(most: number, { body }: Response): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > most) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
