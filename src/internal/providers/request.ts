/** Turns the messages that the model knows into those that go on the wire. It is a pure function, and nothing that it does is stored. */
import * as Options from "../base/options.js"
import { factsOfAll } from "../history/historyFacts.js"
import type { Messages } from "../history/parts.js"
import { withReplacementsSaid } from "../history/pins.js"
import { withCacheMarks } from "./cacheMarks.js"
import { joinAdjacent } from "./joinMessages.js"
import { anthropic } from "./rules/anthropic.js"
import { bedrock } from "./rules/bedrock.js"
import { deepSeek } from "./rules/deepSeek.js"
import { google } from "./rules/google.js"
import { openRouter } from "./rules/openRouter.js"
import type { CacheTtl, Rules, Target } from "./rules/Rules.js"
import { chatTemplates } from "./rules/chatTemplates.js"

/** Rules that join messages come before those that look into one. */
const RULES: ReadonlyArray<Rules> = [chatTemplates, anthropic, bedrock, deepSeek, google, openRouter]

/** `false` sets no cache marks. An hour's cache costs twice the input price to write, and five minutes' 1.25 times. */
export type CacheOptions = boolean | { readonly ttl?: CacheTtl | undefined }

export const cacheRule = Options.rule('a boolean, { ttl: "5m" } or { ttl: "1h" }', (value) => {
  if (typeof value === "boolean") return true
  const { ttl = "5m", ...others } = (value ?? {}) as { readonly ttl?: unknown }
  return Options.object.accepts(value) && (ttl === "5m" || ttl === "1h") && Object.keys(others).length === 0
})

export const requestOf = (context: Messages, target: Target, cache: CacheOptions = true): Messages => {
  const caching = cache === false ? [] : RULES.flatMap((rules) => (rules.cache?.isTakenBy(target) ? [rules.cache] : []))
  const [facts, ttl] = [factsOfAll(context), (typeof cache === "object" && cache.ttl) || "5m"]
  const marked = withCacheMarks(withReplacementsSaid(context), facts, caching, ttl)
  const isJoined = RULES.some((rules) => rules.joinsUserMessages?.(target))
  const joined = isJoined ? marked : joinAdjacent(marked, "user", facts)
  return RULES.reduce((messages, { shape }) => shape?.(messages, target, facts) ?? messages, joined)
}

/** How long a prefix stays cached after its last use. Providers that need no marks keep one for about five minutes too. */
export const cacheMillisOf = (cache?: CacheOptions): number =>
  (typeof cache === "object" && cache.ttl === "1h" ? 60 : 5) * 60_000
