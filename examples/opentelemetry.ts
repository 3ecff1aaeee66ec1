/** Spans and metrics are Effect's own, so exporting them takes one layer. In production, use the OTLP exporters. */
import * as NodeSdk from "@effect/opentelemetry/NodeSdk"
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  PeriodicExportingMetricReader
} from "@opentelemetry/sdk-metrics"
import { InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base"
import { Console, Effect } from "effect"
import { Budget, Compaction, Strategy } from "effect-compaction"
import { TestHistory, TestLayers } from "effect-compaction/testing"

const spans = new InMemorySpanExporter()
const metrics = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE)
const metricReader = new PeriodicExportingMetricReader({ exporter: metrics })

const telemetry = NodeSdk.layer(() => ({
  resource: { serviceName: "my-agent" },
  spanProcessor: new SimpleSpanProcessor(spans),
  metricReader
}))

const program = Effect.gen(function* () {
  yield* Compaction.compact(TestHistory.toolLoop(20), Strategy.summarize({ keep: Budget.messages(4), receipts: true }))

  for (const { attributes, events, name } of spans.getFinishedSpans()) {
    yield* Console.log(`span ${name}`, JSON.stringify(attributes))
    for (const event of events) yield* Console.log(`event ${event.name}`, JSON.stringify(event.attributes))
  }
  yield* Effect.promise(() => metricReader.forceFlush())
  const exported = metrics.getMetrics().flatMap(({ scopeMetrics }) => scopeMetrics.flatMap((scope) => scope.metrics))
  for (const { descriptor } of exported) {
    if (descriptor.name.startsWith("compaction.")) yield* Console.log(`metric ${descriptor.name}`)
  }
})

await program.pipe(Effect.provide([telemetry, TestLayers.all()]), Effect.runPromise)
