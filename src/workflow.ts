/** Durable summaries: inside a workflow each summary call is an activity, so a replay uses the recorded summary. */
import * as Activity from "@effect/workflow/Activity"
import * as WorkflowEngine from "@effect/workflow/WorkflowEngine"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ModelApiError } from "./internal/base/errors.js"
import { sha256 } from "./internal/base/sha256.js"
import { isCode } from "./internal/report/errorLabel.js"
import { AroundSummaryCall, type Summary } from "./internal/summary/service.js"

const Recorded = Schema.Struct({
  text: Schema.String,
  incomplete: Schema.optional(Schema.String),
  modelId: Schema.optional(Schema.String),
  inputTokens: Schema.optional(Schema.Number),
  outputTokens: Schema.optional(Schema.Number),
  cachedTokens: Schema.optional(Schema.Number),
  cacheWriteTokens: Schema.optional(Schema.Number)
})

const Failed = Schema.Struct({ reason: Schema.String })

const asActivity: AroundSummaryCall = Effect.fnUntraced(function* (request, fallbacks, call) {
  if (Option.isNone(yield* Effect.serviceOption(WorkflowEngine.WorkflowInstance))) return yield* call
  // A name that is used again returns the first result, so the name stands for the input.
  const name = `compaction-summary/${yield* sha256(JSON.stringify([request.instructions, request.prompt]))}/${fallbacks}`
  // An error's message may quote the history, so the journal gets only the reason.
  const execute = Effect.mapError(call, (error) => ({
    reason: error._tag === "ModelApiError" && isCode(error.reason) ? error.reason : "request"
  }))
  const activity = Activity.make({ name, success: Recorded, error: Failed, execute })
  return yield* Effect.mapError(
    activity as unknown as Effect.Effect<Summary, typeof Failed.Type>,
    ({ reason }) => new ModelApiError({ reason, message: `The summary activity failed (${reason})` })
  )
})

/**
 * Makes each summary call an activity, whichever summariser makes it. The journal holds the summary and a hash of its
 * input, and none of the transcript. Outside a workflow the call is made directly.
 *
 * @example
 * ```ts
 * import { Prompt } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 * import * as DurableSummary from "effect-compaction/workflow"
 *
 * const step = Compaction.compact(Prompt.make("Hello"), Strategy.summarize()).pipe(Effect.provide(DurableSummary.layer))
 * ```
 */
export const layer: Layer.Layer<never> = Layer.succeed(AroundSummaryCall, asActivity)
