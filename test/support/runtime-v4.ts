import * as Workflow from "@effect/workflow/Workflow"
import { Effect, Metric } from "effect"

export const makeWorkflow = Workflow.make

/** The count of every counter and timer so far. */
export const metricValues = Effect.map(Metric.snapshot, (metrics) =>
  metrics.map(({ attributes, id, state }) => ({ name: id, labels: attributes ?? {}, count: state.count }))
)
