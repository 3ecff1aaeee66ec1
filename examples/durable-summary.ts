/** A workflow runs again from the top each time that it wakes. With the layer, it pays for its summary once. */
import { DurableDeferred, Workflow, WorkflowEngine } from "@effect/workflow"
import { Console, Effect, Layer, Schedule, Schema } from "effect"
import { Compaction, Strategy } from "effect-compaction"
import { TestHistory, TestSummarizer } from "effect-compaction/testing"
import * as DurableSummary from "effect-compaction/workflow"

const Review = Workflow.make({ name: "Review", payload: { id: Schema.String }, idempotencyKey: ({ id }) => id })
const Approval = DurableDeferred.make("Approval")

const summarizer = TestSummarizer.make()

const worker = Review.toLayer(
  Effect.fn(function* () {
    const history = yield* Effect.orDie(Compaction.compact(TestHistory.toolLoop(40), Strategy.summarize()))
    yield* Console.log(`${history.content.length} messages; summary calls so far: ${summarizer.requests.length}`)
    yield* DurableDeferred.await(Approval)
    yield* Console.log("Done")
  })
).pipe(
  Layer.provide([DurableSummary.layer, summarizer.layer]),
  // To survive a restart, use `ClusterWorkflowEngine` from `@effect/cluster`.
  Layer.provideMerge(WorkflowEngine.layerMemory)
)

const program = Effect.gen(function* () {
  const executionId = yield* Review.execute({ id: "42" }, { discard: true })
  const until = (state: string) =>
    Effect.repeat(Review.poll(executionId), {
      schedule: Schedule.spaced(10),
      until: (result) => result?._tag === state
    })

  yield* until("Suspended")
  const token = DurableDeferred.tokenFromExecutionId(Approval, { workflow: Review, executionId })
  yield* DurableDeferred.succeed(Approval, { token, value: undefined })
  yield* until("Complete")
})

await program.pipe(Effect.provide(worker), Effect.runPromise)
