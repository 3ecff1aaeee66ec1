/** Whether a `ModelApiError`'s reason is a code, and not free text that may quote the history. */
export const isCode = (reason: unknown): boolean => /^[\w-]{1,32}$/.test(String(reason))

/** An error's name and reason. Its message may quote the history or a key, so that is never reported. */
export const labelOf = (error: unknown): string => {
  const { _tag, name, reason } = (error ?? {}) as Record<string, unknown>
  const tag = [_tag, name].find((label) => typeof label === "string") ?? "Error"
  return tag === "ModelApiError" && isCode(reason) ? `${tag}: ${reason}` : String(tag)
}
