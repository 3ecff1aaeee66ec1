import { objectOf } from "../../internal/base/json.js"
import type { Json } from "./shapes.js"

const ISO_8601 = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?$/

/** As seconds this is the year 5138, and as milliseconds 1973. */
const LEAST_MILLIS = 1e11

/** Milliseconds since 1970, of an ISO 8601 time or of a number of seconds or milliseconds. No zone means UTC. */
export const millisOf = (timestamp: unknown): number | undefined => {
  let millis = NaN
  if (typeof timestamp === "number") {
    millis = new Date(timestamp < LEAST_MILLIS ? timestamp * 1000 : timestamp).getTime()
  } else if (typeof timestamp === "string") {
    const [, date, time, zone = "Z"] = ISO_8601.exec(timestamp) ?? []
    if (date !== undefined) millis = Date.parse(`${date}T${time}${zone}`)
  }
  return Number.isNaN(millis) ? undefined : millis
}

/** The time of a message, a response or a log line. The AI SDK leaves it to apps, which put it in `metadata`. */
export const timeOf = (item: Json): number | undefined => {
  const { createdAt, timestamp } = objectOf(item.metadata)
  return millisOf(item.timestamp ?? item.created ?? item.created_at ?? item.createdAt ?? createdAt ?? timestamp)
}
