import type { HistoryFacts } from "../../history/historyFacts.js"
import type { Messages } from "../../history/parts.js"

/** Where a request goes, as far as that is known. A first request may know neither. */
export interface Target {
  readonly provider: string | undefined
  readonly model: string | undefined
}

export type CacheTtl = "5m" | "1h"

/** How a provider whose caching is opt-in is told where a prefix ends. */
export interface CacheRule {
  /** The mark is `options[namespace][field]`, on a message or on a part. Other clients ignore it. */
  readonly namespace: string
  readonly field: string
  readonly isTakenBy: (target: Target) => boolean
  readonly mark: (ttl: CacheTtl) => object
}

/** What one provider needs of a request. Each rule decides for itself which targets it applies to. */
export interface Rules {
  /** It shapes a message alike in each request. `context` has the facts of the messages before any rule. */
  readonly shape?: (messages: Messages, target: Target, context: HistoryFacts) => Messages
  /** Whether the client joins adjacent user messages itself, and would miss a cache mark inside a joined one. */
  readonly joinsUserMessages?: (target: Target) => boolean
  readonly cache?: CacheRule
}
