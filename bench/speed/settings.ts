import type { Text } from "./text.js"

/** What the command line gives a section. */
export interface Settings {
  readonly text: Text
  /** The rows to run, by name. */
  readonly only: RegExp
  /** Numbers of messages, in place of the section's own. */
  readonly sizes: ReadonlyArray<number> | undefined
}
