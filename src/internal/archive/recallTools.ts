import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { toolParameters } from "#compat"
import { toolReader } from "./readers.js"
import { READ_TOOL, SEARCH_TOOL } from "./recallContext.js"
import type { OpenArchive } from "./openArchive.js"

const Read = Tool.make(READ_TOOL, {
  description:
    "Read something that was removed from this conversation to save room. Give the id that follows 'archived as', " +
    "or one that archive_search found. Long entries come in pages; start with page 1.",
  parameters: toolParameters({ id: Schema.String, page: Schema.Int }),
  success: Schema.String
})

const Search = Tool.make(SEARCH_TOOL, {
  description:
    "Search everything that was removed from this conversation to save room. An exact line or name works best; " +
    "keywords work too. Returns ids and pages for archive_read.",
  parameters: toolParameters({ query: Schema.String }),
  success: Schema.String
})

/**
 * The tools with which a model reads and searches the archive. `Archive.layerTranscript` or `Archive.layer` provides
 * their handlers.
 *
 * @example
 * ```ts
 * import { Tool, Toolkit } from "@effect/ai"
 * import { Archive } from "effect-compaction"
 *
 * const tools = Toolkit.merge(Toolkit.make(Tool.make("clock")), Archive.toolkit)
 * ```
 */
export const toolkit = Toolkit.make(Read, Search)

/** The services that `toolkit` needs. */
export type Handlers = Tool.HandlersFor<typeof toolkit.tools>

/** A store that is down is the model's to work around, and no reason to end its run. */
const orUnavailable = <E>(self: Effect.Effect<string, E>): Effect.Effect<string> =>
  Effect.orElseSucceed(self, () => "The archive cannot be read at the moment.")

export const handlersFor = (opened?: OpenArchive) =>
  toolkit.of({
    archive_read: Effect.fnUntraced(function* ({ id, page }) {
      const found = yield* (yield* toolReader(opened)).read(id.trim(), page)
      if (found === undefined) return "This conversation's archive has no such entry."
      const { label, pages, text } = found
      if (page < 1 || page > pages) return `That entry has pages 1 to ${pages}.`
      return `[${label}, page ${page} of ${pages}]\n${text}`
    }, orUnavailable),
    archive_search: Effect.fnUntraced(function* ({ query }) {
      const hits = yield* (yield* toolReader(opened)).search(query)
      const lines = hits.map(({ id, label, page, snippet }) => `[id ${id}, page ${page}, ${label}]\n${snippet}`)
      return lines.join("\n\n") || "Nothing in the archive matches."
    }, orUnavailable)
  })
