import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import { servicesOf } from "#compat"
import type { Messages } from "../Edit.js"
import { PendingArchive } from "../internal/archive/PendingArchive.js"
import { namedArchiveIn, type Service } from "../internal/archive/service.js"
import * as Options from "../internal/base/options.js"
import { textOf } from "../internal/base/text.js"
import { Meter } from "../internal/measure/Meter.js"
import { ContextWindowResolver, FallbackWindow, FixedWindow, NamedModel } from "../internal/measure/windowResolver.js"
import { Tokenizer } from "../internal/measure/tokenizer.js"
import type { Run } from "../internal/strategy/runState.js"
import { compose, type Strategy, strategyRule } from "../internal/strategy/Strategy.js"
import { destinationOf } from "../internal/upstream/clientConfig.js"

/** Whether two contexts measure a request differently. */
const measuresDiffer = (a: Context.Context<never>, b: Context.Context<never>): boolean =>
  [Tokenizer, ContextWindowResolver, FixedWindow, FallbackWindow, NamedModel].some(
    ({ key }) => servicesOf(a).get(key) !== servicesOf(b).get(key)
  ) || textOf(destinationOf(a)) !== textOf(destinationOf(b))

/**
 * Gives one strategy its own services, such as a summariser, an archive or a usage scope. The layer is built each time
 * that the strategy runs. A trigger on tokens builds it once, and again only if it has a tokenizer or a window.
 *
 * @example
 * ```ts
 * import { Strategy, Summarizer } from "effect-compaction"
 *
 * Strategy.summarize().pipe(Strategy.provide(Summarizer.layerExtractive))
 * ```
 */
export const provide: {
  <A, E2, R2>(layer: Layer.Layer<A, E2, R2>): <E, R>(self: Strategy<E, R>) => Strategy<E | E2, Exclude<R, A> | R2>
  <E, R, A, E2, R2>(self: Strategy<E, R>, layer: Layer.Layer<A, E2, R2>): Strategy<E | E2, Exclude<R, A> | R2>
} = dual(
  2,
  (self: Strategy<unknown, unknown>, layer: Layer.Layer<unknown, unknown, unknown>): Strategy<unknown, unknown> => {
    Options.check("Strategy.provide", "self", self, strategyRule)
    Options.check("Strategy.provide", "layer", layer, Options.rule("a Layer", Layer.isLayer))

    /** Whether the layer has anything that measuring reads. Only building it shows. */
    let changesMeasures: boolean | undefined

    const within =
      <A>(f: (messages: Messages, run: Run, archive: Service | undefined) => Effect.Effect<A, unknown, unknown>) =>
      (messages: Messages, run: Run) =>
        Effect.flatMap(Effect.context<never>(), (outer) =>
          Effect.gen(function* () {
            const inner = yield* Effect.context<never>()
            const differs = measuresDiffer(outer, inner)
            changesMeasures = differs
            const meter = differs ? new Meter(inner, run.meter.origin, run.meter.request) : run.meter
            if (differs) yield* meter.load(messages)
            const archive = namedArchiveIn(inner)
            return yield* f(messages, { ...run, meter }, archive === namedArchiveIn(outer) ? undefined : archive)
          }).pipe(Effect.provide(layer))
        )

    const apply = within(
      Effect.fnUntraced(function* (before: Messages, run: Run, archive: Service | undefined) {
        if (run.dry || archive === undefined) return yield* self.apply(before, run)
        // The layer's archive is open only for as long as the layer is, so it is written here.
        const pendingArchive = new PendingArchive(archive)
        const after = yield* self.apply(before, { ...run, pendingArchive })
        if (after !== before) yield* pendingArchive.commit(before, after)
        return after
      })
    )

    const { trigger } = self
    if (trigger === undefined || trigger.reads === "nothing") return compose(self.name, trigger, apply)
    const fires = (messages: Messages, run: Run) =>
      trigger.reads === "measures" && changesMeasures === false
        ? trigger.fires(messages, run)
        : within(trigger.fires)(messages, run)
    // These two get the caller's meter. If the layer measures otherwise, they cannot tell, and give the safe answer.
    const { explicit, isOver, mustRun } = trigger
    return compose(
      self.name,
      {
        explicit,
        reads: "anything",
        fires,
        isOver: isOver && ((messages, meter) => !changesMeasures && isOver(messages, meter)),
        mustRun: mustRun && ((messages, meter) => changesMeasures || mustRun(messages, meter))
      },
      apply
    )
  }
)
