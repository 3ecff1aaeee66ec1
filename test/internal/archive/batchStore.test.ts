import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { Effect } from "effect"
import { Archive } from "effect-compaction"
import { TestHistory as H } from "effect-compaction/testing"
import { expect, it } from "vitest"
import { yieldNow } from "#test-compat"
import { archiveOn, newStore } from "../../support/archives.js"
import { dice, play } from "../../support/chats.js"

const entryOf = (id, text = id) => ({ _tag: "Part", id, role: "user", part: H.user(text).content[0] })
const use = (store, f) => Effect.provide(Effect.flatMap(Archive.Archive, f), archiveOn(store, "one"))

/** The store as another process sees it. As with a file, a value is empty while it is being written. */
const seenFromAfar = (store, roll) => {
  const pause = Effect.suspend(() => Effect.forEach(Array.from({ length: roll(4) }), () => yieldNow))
  const mayFail = Effect.suspend(() => (roll(40) === 0 ? Effect.fail("lost") : Effect.void))
  return {
    ...store,
    has: (key) => Effect.andThen(pause, store.has(key)),
    get: (key) => Effect.andThen(pause, store.get(key)),
    set: (key, value) =>
      Effect.all([pause, store.set(key, ""), mayFail, pause, store.set(key, value), mayFail], { discard: true })
  }
}

it("every acknowledged batch survives, however the steps of several writers interleave or fail", () =>
  play(function* () {
    for (let seed = 0; seed < 30; seed++) {
      const [store, roll] = [newStore(), dice(seed)]
      const acknowledged = []
      const write = (writer) =>
        use(seenFromAfar(store, roll), (archive) =>
          Effect.forEach(
            Array.from({ length: 10 }, (_, batch) => `${writer}-${batch}`),
            (id) => Effect.ignore(Effect.map(archive.store([entryOf(id)]), () => acknowledged.push(id)))
          )
        )
      yield* Effect.forEach(["a", "b", "c"], write, { concurrency: 3 })
      const entries = yield* use(store, (archive) => archive.entries)
      expect(acknowledged.length).toBeGreaterThan(10)
      expect(entries.map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged))
      yield* use(store, (archive) => archive.clear)
      expect(yield* store.size).toBe(0)
    }
  }))

it("a store that does not read back its writes gives an error that says so", () =>
  play(function* () {
    const stale = { ...newStore(), get: newStore().get }
    const error = yield* Effect.flip(use(stale, (archive) => archive.store([entryOf("a")])))
    expect(error).toMatchObject({ _tag: "ArchiveError", message: expect.stringMatching(/must read back/) })
  }))

it("a search reads batches as it needs them, and stops once it has enough", () =>
  play(function* () {
    const store = newStore()
    const entries = Array.from({ length: 40 }, (_, n) => entryOf(`e${n}`, H.text(`Entry ${n}.`, 100_000)))
    yield* use(store, (archive) => archive.store(entries))
    const keys = []
    const watched = { ...store, get: (key) => Effect.suspend(() => (keys.push(key), store.get(key))) }
    const hits = yield* use(watched, (archive) => archive.search("Entry", { limit: 2 }))
    expect(hits.map(({ id }) => id)).toEqual(["e39", "e38"])
    expect(keys.length).toBeLessThanOrEqual(2)
  }))

it("a search through a whole archive holds little of it in memory", () =>
  play(function* () {
    setFlagsFromString("--expose-gc")
    const collect = runInNewContext("gc")
    const liveMegabytes = () => (collect(), process.memoryUsage().heapUsed / 1e6)
    const store = newStore()
    for (let n = 0; n < 150; n++) {
      yield* use(store, (archive) => archive.store([entryOf(`e${n}`, H.text(`Entry ${n} is here.`, 200_000))]))
    }

    // The 30 MB are read newest first, so the oldest batch shows what the rest have left behind.
    const readings = []
    const measure = (key) => Effect.sync(() => /\.(0|149)$/.test(key) && readings.push(liveMegabytes()))
    const watched = { ...store, get: (key) => Effect.andThen(measure(key), store.get(key)) }
    const hits = yield* use(watched, (archive) => archive.search("here 77 entry"))
    expect(hits[0].id).toBe("e77")
    expect(readings).toHaveLength(2)
    expect(readings[1] - readings[0]).toBeLessThan(8)
  }))
