/**
 * Reads recorded conversations into a `Prompt`.
 *
 * Effect Chat exports, OpenAI Chat, OpenAI Responses and Anthropic Messages are each read as a request body, a bare
 * array or JSON Lines. Whole API responses may stand among the messages, and a log may wrap each message in `message`.
 * So are the messages of pi, Pydantic AI and the AI SDK. Of a session file of Claude Code, Codex or pi, the branch that
 * went on is read from its start, without bookkeeping, sub-agents or the program's own compactions.
 */
import type * as Prompt from "@effect/ai/Prompt"
import type * as Effect from "effect/Effect"
import { parseJson } from "./readers/parseJson.js"
import { checkText, MAX_BYTES } from "./readers/sizeLimit.js"
import { logOf, read } from "./readers/read.js"
import { runReader } from "./readers/runReader.js"
import type { TranscriptError } from "./TranscriptError.js"

/**
 * A recorded conversation.
 *
 * A block of an unknown type is a part of that type. A field that `Prompt` has no place for, such as `citations`, is
 * under `options.unread` of its part or message. A tool's result is a string if it is all text, and otherwise stays as
 * recorded. If it holds files, it also has Effect 4's `modelOutput`, on either major.
 *
 * @example
 * ```ts
 * import type { Transcript } from "effect-compaction/testing"
 *
 * const lastInput = ({ prompt, usage }: Transcript.Transcript) => usage.get(prompt.content.length - 1)?.inputTokens
 * ```
 */
export interface Transcript {
  /** Bare messages of plain text fit every format, and count as `"openai-chat"`. */
  readonly format:
    | "effect-chat"
    | "openai-chat"
    | "openai-responses"
    | "anthropic-messages"
    | "pi"
    | "pydantic-ai"
    | "ai-sdk"
    | "ai-sdk-ui"
  readonly prompt: Prompt.Prompt
  /** The request's model, or else that of the last response to name one. */
  readonly model: string | undefined
  /** Keyed by the assistant message's index in `prompt.content`. `inputTokens` includes cache reads and writes. */
  readonly usage: ReadonlyMap<number, { readonly inputTokens: number; readonly outputTokens: number }>
  /** Keyed as `usage` is: the time of each assistant message, or of its log line, in milliseconds since 1970. */
  readonly timestamps: ReadonlyMap<number, number>
  /** What could not be read and was left out, such as a session file's damaged line. Each is safe to print. */
  readonly warnings: ReadonlyArray<string>
}

/**
 * The most that `parse` accepts: 256 MiB of UTF-8. Compare a file's size with it to refuse the file unread.
 *
 * @example
 * ```ts
 * import { Transcript } from "effect-compaction/testing"
 *
 * const fits = (file: Blob) => file.size <= Transcript.maxBytes
 * ```
 */
export const maxBytes: number = MAX_BYTES

/**
 * Reads JSON or JSON Lines, and detects the format.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Transcript } from "effect-compaction/testing"
 *
 * const lines = '{"role": "user", "content": "Hi"}\n{"role": "assistant", "content": "Hello"}'
 * const { prompt } = Effect.runSync(Transcript.parse(lines))
 * ```
 */
export const parse = (text: string): Effect.Effect<Transcript, TranscriptError> =>
  runReader(function* () {
    checkText(text)
    return yield* read(yield* parseJson(text, (line) => logOf(line) !== undefined))
  })

/**
 * Reads a value that is already parsed, and detects the format. The value is not changed.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Transcript } from "effect-compaction/testing"
 *
 * const body = { model: "gpt-5", instructions: "Be brief.", input: "Hi" }
 * const { format } = Effect.runSync(Transcript.fromJson(body)) // "openai-responses"
 * ```
 */
export const fromJson = (value: unknown): Effect.Effect<Transcript, TranscriptError> => runReader(() => read({ value }))
