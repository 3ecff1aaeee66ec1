/** The names of the recall tools, and how their handlers learn which conversation called them. */
import * as Effect from "effect/Effect"
import { type Handlers, reference } from "#compat"
import type { Messages } from "../history/parts.js"
import type { Definition } from "../providers/toolDefinitions.js"

/** What a wrapper tells the recall tools of the conversation whose request is under way. */
export interface CurrentTranscript {
  /** The wrapper's history. Its older messages may be in an archive. */
  readonly history: Messages
  /** The prompt that the wrapper sent, by which a wrapper further in knows that this request is not its own. */
  readonly sent: unknown
  /** Set in the handlers of other tools. A recall tool that runs there was called by some other conversation. */
  readonly isInOtherTool?: boolean
}

export const CurrentTranscript = reference<CurrentTranscript | undefined>(
  "effect-compaction/CurrentTranscript",
  () => undefined
)

export const READ_TOOL = "archive_read"
export const SEARCH_TOOL = "archive_search"

/** Whether the model has a tool with which to read an archive id, so that showing it one is of use. */
export const offersRecall = (tools: ReadonlyArray<Definition>): boolean => tools.some(({ name }) => name === READ_TOOL)

export const isRecallTool = (name: string): boolean => name === READ_TOOL || name === SEARCH_TOOL

/** Sets `isInOtherTool` in other tools' handlers, since a chat that one starts would inherit the caller's transcript. */
export const markingOtherTools = (toolkit: Handlers): Handlers => ({
  tools: toolkit.tools,
  handle: (name, ...rest) =>
    Effect.flatMap(CurrentTranscript, (current) => {
      const handled = toolkit.handle(name, ...rest)
      if (current === undefined || isRecallTool(name)) return handled
      return Effect.provideService(handled, CurrentTranscript, { ...current, isInOtherTool: true })
    })
})
