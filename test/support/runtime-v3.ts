import * as Workflow from "@effect/workflow/Workflow"
import { Effect, Metric } from "effect"

export const makeWorkflow = (name, options) => Workflow.make({ name, ...options })

/** The count of every counter and timer so far. */
export const metricValues = Effect.map(Metric.snapshot, (pairs) =>
  pairs.map(({ metricKey, metricState }) => ({
    name: metricKey.name,
    labels: Object.fromEntries(metricKey.tags.map(({ key, value }) => [key, value])),
    count: metricState.count
  }))
)
