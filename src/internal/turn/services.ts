import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import type { ModelService } from "#compat"
import { memo } from "../base/memo.js"
import { Payers } from "../report/usage.js"
import { withAccounting } from "../summary/callAccounting.js"
import { onModel } from "../summary/model.js"
import { Summarizer } from "../summary/service.js"

/**
 * Captures the services at hand, since `Layer.provide` hides them from later requests. The result gives them back
 * under those of whichever request asks.
 */
export const captureContext: Effect.Effect<(current: Context.Context<never>) => Context.Context<never>> = Effect.map(
  Effect.context<never>(),
  (context) => {
    const captured = Context.omit(Scope.Scope, Tracer.ParentSpan, Payers as never)(context) as Context.Context<never>
    return memo((current: Context.Context<never>) => Context.merge(captured, current))
  }
)

const onOwnModel = withAccounting(onModel(undefined, {}))

/** The context in which a strategy runs: it summarises with the conversation's model unless it has a summariser. */
export const strategyContext = (context: Context.Context<never>, model?: ModelService): Context.Context<never> => {
  const hasModel =
    model === undefined || Option.getOrUndefined(Context.getOption(context, LanguageModel.LanguageModel)) === model
  const withModel = hasModel ? context : Context.add(context, LanguageModel.LanguageModel, model)
  return Option.isSome(Context.getOption(context, Summarizer))
    ? withModel
    : Context.add(withModel, Summarizer, onOwnModel)
}
