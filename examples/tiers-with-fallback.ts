/** Clear old tool results first, summarise only if that is not enough, and drop old steps if the summariser is down. */
import { Console, Effect } from "effect"
import { Budget, Compaction, ContextWindowResolver, Events, Strategy } from "effect-compaction"
import { TestHistory, TestSummarizer } from "effect-compaction/testing"

const keep = Budget.messages(6)
const strategy = Strategy.tiered(
  [
    Strategy.clearToolResults({ keepPairs: 3 }),
    Strategy.summarize({ keep }).pipe(Strategy.orElse(Strategy.slidingWindow({ keep })))
  ],
  { target: Budget.fraction(0.5) }
).pipe(Strategy.whenOver(Budget.fraction(0.85)))

// Stands in for `Summarizer.layerLanguageModel()`, and fails on its second call.
const summarizer = TestSummarizer.make({ window: 200_000, failOn: (call) => call === 2 })

const show = Effect.fn(function* (title: string, steps: number) {
  const [, events] = yield* Events.collect(Compaction.prepare(TestHistory.toolLoop(steps), strategy))
  for (const event of events) {
    if (event._tag !== "Compaction") continue
    yield* Console.log(`${title}: ${event.outcome}, ${event.messagesBefore} -> ${event.messagesAfter} messages`)
  }
})

await Effect.all([show("Clearing is enough", 40), show("A summary", 200), show("The summariser is down", 200)]).pipe(
  Effect.provide([summarizer.layer, ContextWindowResolver.layerFixed(4000)]),
  Effect.runPromise
)
