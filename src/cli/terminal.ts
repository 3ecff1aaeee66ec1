import { Console } from "node:console"
import { clearProgress } from "./progress.js"
import { messageOf, printable } from "./format.js"

const { stderr, stdout } = process

export const complain = (message: string): void => {
  clearProgress(stderr)
  stderr.write(`effect-compaction: ${printable(message)}\n`)
}

/** Resolves once the text is written, to whether it was. A reader that has had enough, as `head` does, is no failure. */
export const print = (text: string): Promise<boolean> =>
  new Promise((resolve) => {
    stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      const failed = Boolean(error) && error?.code !== "EPIPE"
      if (failed) complain(`standard output: ${messageOf(error)}`)
      resolve(!failed)
    })
  })

/** Keeps standard output for the result, whatever a user's strategy logs, and leaves write errors to `print`. */
export const claimStreams = (): void => {
  globalThis.console = new Console(stderr)
  for (const stream of [stdout, stderr]) stream.on("error", () => {})
}
