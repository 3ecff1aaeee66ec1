/** Runs one workflow on a SQLite journal, and prints what it does. With `hang`, it stops after its summary. */
import { Chat } from "@effect/ai"
import { ClusterWorkflowEngine, SingleRunner } from "@effect/cluster"
import { SqliteClient } from "@effect/sql-sqlite-node"
import { Workflow } from "@effect/workflow"
import { Console, Effect, Layer, Schema } from "effect"
import { Budget, Compaction, Strategy } from "effect-compaction"
import { TestHistory as H, TestModel } from "effect-compaction/testing"
import * as DurableSummary from "effect-compaction/workflow"

const [filename, marker, mode] = process.argv.slice(2) as [string, string, "hang" | "finish"]

const history = H.prompt(H.user(marker), H.step({ result: H.text(marker, 2000) }), H.toolLoop(10).content)
const strategy = Strategy.summarize({ keep: Budget.messages(2) }).pipe(Strategy.whenOver(Budget.messages(10)))

const model = TestModel.make({
  reply: Effect.fnUntraced(function* ({ isSummary, prompt }) {
    if (isSummary) return yield* Effect.as(Console.log("summarised"), `Notes of process ${process.pid}.`)
    yield* Console.log(`asked with ${/Notes of process \d+/.exec(JSON.stringify(prompt))}`)
    return mode === "hang" ? yield* Effect.never : "Finished."
  })
})

const Turn = Workflow.make({
  name: "Turn",
  payload: { id: Schema.String },
  success: Schema.String,
  idempotencyKey: ({ id }) => id
})

const turn = Effect.gen(function* () {
  const chat = yield* Effect.flatMap(Chat.fromPrompt(history), Compaction.chat(strategy))
  return (yield* chat.generateText({ prompt: "Go on." })).text
})

const layer = Turn.toLayer(() => Effect.orDie(turn)).pipe(
  Layer.provide([model.layer, DurableSummary.layer]),
  Layer.provideMerge(ClusterWorkflowEngine.layer),
  // Shard locks are kept in memory, so that the next process need not wait for a dead one's to expire.
  Layer.provide(SingleRunner.layer({ runnerStorage: "memory", shardingConfig: { entityMessagePollInterval: 200 } })),
  Layer.provide(SqliteClient.layer({ filename }))
)

await Turn.execute({ id: "1" }).pipe(Effect.flatMap(Console.log), Effect.provide(layer), Effect.runPromise)
