import type * as Prompt from "@effect/ai/Prompt"
import type * as Effect from "effect/Effect"
import { reference, service, type Tag } from "#compat"
import type { ModelApiError, UsageLimitError } from "../base/errors.js"

export interface Request {
  /** The whole text for the summariser: the template with the transcript in it, any earlier summary, and the focus. */
  readonly prompt: string
  /** The summariser's system text. */
  readonly instructions: string
  /** What the caller said must not be lost. */
  readonly focus: string | undefined
  /** The summary to update, if there is one. */
  readonly previous: string | undefined
  /** The messages that `prompt` renders. */
  readonly messages: ReadonlyArray<Prompt.Message>
  /** The most tokens that the summary may take. A strategy always sets it. */
  readonly maxTokens?: number | undefined
}

export interface Summary {
  readonly text: string
  /** Why the text must not be used. The call is still paid for, so this is reported here and not as an error. */
  readonly incomplete?: "cut-off" | "tool-call" | undefined
  readonly modelId?: string | undefined
  /** Estimated when the summariser does not say. */
  readonly inputTokens?: number | undefined
  readonly outputTokens?: number | undefined
  readonly cachedTokens?: number | undefined
  readonly cacheWriteTokens?: number | undefined
}

export type SummaryError = ModelApiError | UsageLimitError

/** A duration, such as `"30 seconds"`. */
export type Timeout = Parameters<typeof Effect.sleep>[0]

export interface Service {
  readonly summarize: (request: Request) => Effect.Effect<Summary, SummaryError>
  /** The most input that one call takes. The default is the conversation's window. */
  readonly window?: number | undefined
  /** How long one call may take. Default 5 minutes. */
  readonly timeout?: Timeout | undefined
  /** The most tokens that any summary takes. Default 8,000. */
  readonly maxOutputTokens?: number | undefined
  /** True if the text is a provider's own data, which is neither edited nor capped. @internal */
  readonly isOpaque?: boolean | undefined
  /** False for a summariser that calls no model, and so uses none of a run's requests. */
  readonly usesModel: boolean
  /** Identifies the summariser across builds of its layer, each of which makes a new service. @internal */
  readonly source?: object | undefined
}

export interface Summarizer {
  readonly _: unique symbol
}

/**
 * The service that `Strategy.summarize` needs. `Compaction.chat` and `Compaction.layer` supply the conversation's own
 * model when there is none. Each call counts towards the run's usage and limits, has a span, and is durable inside a
 * workflow, whoever makes it.
 *
 * @example
 * ```ts
 * import { Effect, Layer } from "effect"
 * import { Summarizer } from "effect-compaction"
 *
 * const canned = Layer.succeed(Summarizer.Summarizer, {
 *   summarize: () => Effect.succeed({ text: "The tests pass.", inputTokens: 0, outputTokens: 0 }),
 *   usesModel: true
 * })
 * ```
 */
export const Summarizer: Tag<Summarizer, Service> = service("effect-compaction/Summarizer")

/** Wraps each call that a summariser makes to a model. `effect-compaction/workflow` makes it an activity. */
export type AroundSummaryCall = (
  request: Request,
  /** How many strategies have failed in this compaction. A second summariser gets the same request as the first. */
  fallbacks: number,
  call: Effect.Effect<Summary, SummaryError>
) => Effect.Effect<Summary, SummaryError>

export const AroundSummaryCall = reference<AroundSummaryCall>(
  "effect-compaction/Summarizer/Around",
  () => (_, __, call) => call
)

/** True inside a summary call, which `Compaction.layer` must pass straight through. */
export const Summarizing = reference<boolean>("effect-compaction/Summarizer/Summarizing", () => false)
