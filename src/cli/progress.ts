import { printable } from "./format.js"

type Stream = Pick<NodeJS.WriteStream, "isTTY" | "columns" | "write">

const TERMINAL_MILLIS = 200
const LOG_MILLIS = 30_000

const canRedraw = (stream: Stream): boolean => stream.isTTY && process.env.TERM !== "dumb"

export const clearProgress = (stream: Stream): void => {
  if (canRedraw(stream)) stream.write("\r\x1b[K")
}

/**
 * Shows `status` until the returned function is called. A terminal gets one line that is redrawn. Anything else, such
 * as a CI log, gets a line every half minute, so that a short run prints none.
 */
export const showProgress = (stream: Stream, status: () => string): (() => void) => {
  const redraws = canRedraw(stream)
  const show = (): void => {
    const text = printable(status())
    clearProgress(stream)
    stream.write(redraws ? text.slice(0, (stream.columns || 80) - 1) : `${text}\n`)
  }
  const timer = setInterval(show, redraws ? TERMINAL_MILLIS : LOG_MILLIS).unref()
  return () => {
    clearInterval(timer)
    clearProgress(stream)
  }
}
