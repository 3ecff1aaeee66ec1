import * as Effect from "effect/Effect"
import type { ArchiveError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import { hashOf } from "../base/text.js"
import { eachYielding } from "../base/yielding.js"
import { partMarkOf } from "../history/marks.js"
import { type Message, type Messages, type Part, partsOf } from "../history/parts.js"
import { jsonOfPart } from "../history/storedForm.js"
import type { Entry, Service } from "./service.js"

/** Ids come from content, so a strategy can name an entry before it is stored, and a retry names the same one. */
const hashOfPart: (part: Part) => string = memo((part: Part) => hashOf(jsonOfPart(part)))

/** What one compaction is going to archive. Nothing is written until the compaction has succeeded. */
export class PendingArchive {
  private readonly entries = new Map<string, Entry>()

  constructor(readonly archive: Service) {}

  /** The id under which a part's original can be read. */
  idOf(part: Part): string {
    return partMarkOf(part).archive ?? hashOfPart(part)
  }

  keep(part: Part, role: Message["role"]): string {
    const id = this.idOf(part)
    if (partMarkOf(part).archive === undefined) this.entries.set(id, { _tag: "Part", id, role, part })
    return id
  }

  /** The id of a listing of whole messages. */
  keepAll(messages: Messages): Effect.Effect<string> {
    const ids: Array<string> = []
    return eachYielding(messages, (message) => {
      for (const part of partsOf(message)) ids.push(this.keep(part, message.role))
    }).pipe(
      Effect.map(() => {
        const id = hashOf(ids.join())
        this.entries.set(id, { _tag: "Listing", id, ids })
        return id
      })
    )
  }

  take(other: PendingArchive): void {
    for (const [id, entry] of other.entries) this.entries.set(id, entry)
  }

  /** Stores what was named, and every other part that the edit removed, whichever strategy made it. */
  commit(before: Messages, after: Messages): Effect.Effect<void, ArchiveError> {
    const kept = new Set(after.flatMap(partsOf))
    return eachYielding(before, (message) => {
      for (const part of partsOf(message)) if (!kept.has(part)) this.keep(part, message.role)
    }).pipe(Effect.flatMap(() => this.archive.store([...this.entries.values()])))
  }
}
