/** What a wrapper gives to a turn. `chat` and `layer` differ only in these. */
import * as AiError from "@effect/ai/AiError"
import type * as Prompt from "@effect/ai/Prompt"
import type * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { asAiError, type Handlers, type ModelService, withoutSecrets } from "#compat"
import type { Messages } from "../history/parts.js"
import type { Definition } from "../providers/toolDefinitions.js"
import type { Strategy } from "../strategy/Strategy.js"
import type { Conversation } from "./Conversation.js"
import type { LayerOptions } from "./options.js"

/** The options of `generateText`, `generateObject` and `streamText`, as far as they matter here. */
export interface CallOptions {
  readonly prompt: Prompt.RawInput
  readonly toolkit?: Handlers | Effect.Effect<Handlers, unknown> | undefined
  readonly toolChoice?: unknown
  readonly schema?: object | undefined
  readonly disableToolCallResolution?: boolean | undefined
}

export type Method = "generateText" | "generateObject" | "streamText"

/** How one turn loads and saves. Each method takes the transcript as the turn has marked it. */
export interface Session {
  /** Everything that was said, ending on the caller's new messages. */
  readonly transcript: Messages
  /**
   * What the recall tools read: this transcript; only its context, as nothing else is kept; a named archive that
   * compactions write to; or the transcript of a wrapper further out.
   */
  readonly recall: "transcript" | "context" | "archive" | "outer"
  /** Sees to a compaction once this step is complete. Without it, the model's requests for one are declined. */
  readonly queueCompaction?: ((focus: string) => void) | undefined
  /** A compaction that the previous step asked for, and that this turn must begin with. */
  readonly requested?: { readonly focus: string } | undefined
  /** Keeps a compaction or a repair, before the request that may fail. */
  readonly saveEdit: (transcript: Messages) => Effect.Effect<void>
  readonly saveReply: (transcript: Messages, reply: Messages) => Effect.Effect<void, AiError.AiError>
  /** Keeps what a failed turn has done that must not be done again: its prompt, and the `step` of any tools that ran. */
  readonly saveProgress: (transcript: Messages, step: Messages) => Effect.Effect<void>
}

export interface Setup {
  readonly strategy: Strategy<unknown, unknown>
  readonly options: LayerOptions
  readonly conversation: Conversation
  /** The caller's services, over those captured at wrapping. */
  readonly context: Context.Context<never>
  readonly model: ModelService
  readonly method: Method
  readonly call: CallOptions
  readonly session: Session
  /** The definitions of tools that are not Effect's, and that the caller runs. */
  readonly tools?: ReadonlyArray<Definition>
}

/** A setup whose tools have been resolved. */
export interface Turn extends Setup {
  readonly toolkit: Handlers | undefined
  readonly tools: ReadonlyArray<Definition>
}

/** `Chat` and `LanguageModel` have no room for other errors, so ours travel as the cause of an `AiError`. */
export const toAiError = (method: string, error: unknown): AiError.AiError =>
  AiError.isAiError(error)
    ? withoutSecrets(error)
    : asAiError(method, typeof error === "object" && error !== null ? (error as Error) : new Error(String(error)))

/** On the models that `Compaction.layer` makes. They count their own requests and shape them for the provider. */
export const COMPACTING = Symbol.for("effect-compaction/layer")
