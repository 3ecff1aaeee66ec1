import { TranscriptError } from "../TranscriptError.js"

export const MAX_BYTES = 256 * 2 ** 20

export const checkSize = (bytes: number): void => {
  if (bytes <= MAX_BYTES) return
  throw new TranscriptError({ reason: "TooLarge", message: `too large: the limit is ${MAX_BYTES / 2 ** 20} MiB` })
}

/** A UTF-16 unit takes one to three bytes, so the length alone settles nearly every case. */
export const checkText = (text: string): void => {
  checkSize(text.length)
  if (text.length * 3 > MAX_BYTES) checkSize(new TextEncoder().encode(text).length)
}
