import { LanguageModel, Prompt } from "@effect/ai"
import { Effect } from "effect"
import { Archive, Budget, Compaction, Strategy } from "effect-compaction"
import { TestHistory as H, TestSummarizer } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { archiveOn, call, idsIn, newStore, obedientModel } from "../../support/archives.js"
import { toolkit } from "../../support/chats.js"
import { drive, noteOf, readOf, reads, runBare, shown, sourceOf } from "../../support/coding.js"
import { editing, message, resultsOf, textPart } from "../../support/kit.js"

const archiveOf = (store, conversation = "chat-1") => archiveOn(store, conversation)
const use = (store, f, conversation?) => runBare(Effect.flatMap(Archive.Archive, f), archiveOf(store, conversation))
const compact = (store, history, strategy, conversation?) =>
  runBare(Compaction.compact(history, strategy), archiveOf(store, conversation), TestSummarizer.make().layer)

const partsIn = (prompt) => prompt.content.flatMap(({ content, role }) => (role === "system" ? [] : content))
const history = H.prompt(H.user("Read them."), ...reads(0, 6))
const clear = Strategy.clearToolResults({ keepPairs: 1 })
const keep = Budget.messages(2)

/** The result of a tool that the model calls outside a chat. */
const callTool = (store, name, params, conversation?) =>
  runBare(call(LanguageModel, name, params), obedientModel().layer, archiveOf(store, conversation))

describe("whatever a strategy removes", () => {
  const image = Prompt.makePart("file", { mediaType: "image/png", data: Uint8Array.of(0, 255, 10, 13) })
  const odd = [
    H.user("First."),
    message("user", textPart("half \ud83d pair\r\n\u2028"), image),
    H.assistant(H.text("Long", 900))
  ]

  it.each([
    ["clamp", Strategy.clampOversized({ maxPartChars: 100, keepHeadChars: 10, keepTailChars: 10 })],
    ["clear", Strategy.clearToolResults({ keepPairs: 0, clearToolInputs: true })],
    ["dedupe", Strategy.deduplicateFileReads({ fileKey: ({ params }) => params.path })],
    ["window", Strategy.slidingWindow({ keep, receipts: true })],
    ["summarize", Strategy.summarize({ keep })],
    ["auto", Strategy.auto({ budget: Budget.tokens(4000) })],
    ["two in turn", Strategy.sequence([clear, Strategy.slidingWindow({ keep })])],
    ["a custom one", editing((messages) => [messages[0], ...messages.slice(3)])]
  ])("reads back whole, through a new archive, under %s", async (_, strategy) => {
    let removed = 0
    for (let seed = 0; seed < 10; seed++) {
      const store = newStore()
      const before = H.prompt(
        odd,
        H.random(seed).content.filter(({ role }) => role !== "system")
      )
      const after = await compact(store, before, strategy)
      const entries = await use(store, (archive) => archive.entries)
      const gone = partsIn(before).filter((part) => !partsIn(after).includes(part))
      expect(entries.map(({ part }) => part)).toEqual(expect.arrayContaining(gone))
      expect(entries.map(({ id }) => id)).toEqual(expect.arrayContaining(idsIn(shown(after))))
      removed += gone.length
    }
    expect(removed).toBeGreaterThan(0)
  })

  it("is kept as text when JSON cannot hold it", async () => {
    const result = { size: 10n ** 30n, text: sourceOf(1) }
    const store = newStore()
    const [id] = idsIn(shown(await compact(store, H.prompt(H.user("Go."), H.step({ result }), readOf(2)), clear)))
    expect((await use(store, (archive) => archive.get(id))).part.result).toContain(
      `${result.size} text: ${result.text}`
    )
  })
})

describe("pointers", () => {
  it("lead from a placeholder to the original, however often it was shortened since", async () => {
    const store = newStore()
    const run = drive(Strategy.auto({ budget: Budget.tokens(16_000) }), [H.user("Go."), ...reads(0, 60)])
    const excerpts = partsIn((await runBare(run, archiveOf(store))).history).filter(({ result }) =>
      result?.includes("archived as")
    )
    expect(excerpts.length).toBeGreaterThan(0)
    for (const { id, result } of excerpts) {
      expect(idsIn(result)).toHaveLength(1)
      expect((await use(store, (archive) => archive.get(idsIn(result)[0]))).part.result).toBe(sourceOf(id.slice(5)))
    }
  })

  it("are left out if the request's toolkit cannot read them", async () => {
    const idsWith = async (toolkit) =>
      idsIn(shown(await runBare(Compaction.compact(history, clear, { toolkit }), archiveOf(newStore()))))
    expect(await idsWith(Archive.toolkit)).toHaveLength(5)
    expect(await idsWith(toolkit)).toEqual([])
  })

  it("lead from a receipt, which also has the handle, to a list of what went", async () => {
    const store = newStore()
    const receipt = noteOf(await compact(store, history, Strategy.slidingWindow({ keep, receipts: true })), "receipt")
    expect(receipt).toMatch(/Persisted run handle: chat-1$/)
    const listing = await callTool(store, "archive_read", { id: idsIn(receipt)[0], page: 1 })
    expect(listing.match(/^\w+ (call|result) of read: /gm)).toHaveLength(10)
  })

  it("lead from a result too large to send to all of it, page by page", async () => {
    const store = newStore()
    const huge = `x${"😀".repeat(30_000)}`
    const sent = await compact(
      store,
      H.prompt(H.user("Go."), readOf(1, huge)),
      Strategy.auto({ budget: Budget.tokens(4000) })
    )
    const [id] = idsIn(resultsOf(sent)[0])
    const pages = []
    for (let page = 1; page <= 8; page++) pages.push(await callTool(store, "archive_read", { id, page }))
    expect(pages[7]).toMatch(/^\[result of read, page 8 of 8\]\n/)
    expect(pages.every((page) => page.isWellFormed())).toBe(true)
    expect(pages.map((page) => page.slice(page.indexOf("\n") + 1)).join("")).toBe(huge)
    expect(await callTool(store, "archive_read", { id, page: 9 })).toBe("That entry has pages 1 to 8.")
  })
})

describe("search", () => {
  const file = (fileName, mediaType) =>
    Prompt.makePart("file", { fileName, mediaType, data: new TextEncoder().encode("The kettle is on.") })

  it.each([
    ["an exact line", "export const value_3_17 = compute(17) + offset"],
    ["a line with quotes in a call's arguments", 'say("a needle")'],
    ["keywords in any order and case", "TIMEOUT upstream"],
    ["text that means something to a pattern", "(.*[$"]
  ])("finds %s", async (_, query) => {
    const store = newStore()
    const extra = H.step({ params: { code: 'say("a needle")' }, result: "The upstream hit a timeout at (.*[$ today" })
    await compact(store, H.prompt(history.content, extra, readOf(9)), Strategy.slidingWindow({ keep }))
    const [{ snippet }] = await use(store, (archive) => archive.search(query))
    expect(snippet).toMatch(query.startsWith("export") ? /value_3_17/ : query.startsWith("say") ? /needle/ : /upstream/)
    expect(await callTool(store, "archive_search", { query })).toContain(snippet)
  })

  it.each([
    ["Korean", textPart("주문번호를 확인해 주세요"), "확인 주문번호", /주문번호를/],
    ["Japanese", textPart("パスワードをリセットしてください"), "リセット パスワード", /パスワードを/],
    ["a text file", file("notes.txt", "text/plain"), "kettle", /notes\.txt.*\nThe kettle/],
    ["another file by its name", file("cat.png", "image/png"), "cat.png", /cannot be shown as text/]
  ])("finds %s", async (_, part, query, expected) => {
    const store = newStore()
    await compact(
      store,
      H.prompt(history.content, message("user", part), H.assistant("Yes."), H.user("Next."), readOf(9)),
      Strategy.slidingWindow({ keep })
    )
    expect(await callTool(store, "archive_search", { query })).toMatch(expected)
  })

  it("puts a match that ends with a word before newer ones that end inside one", async () => {
    const store = newStore()
    await compact(store, H.toolLoop(100), clear)
    const hits = await use(store, (archive) => archive.search("Contents of file 7", { limit: 2 }))
    expect(hits.map(({ snippet }) => snippet.match(/\d+/)[0])).toEqual(["7", "79"])
  })

  it.each([
    ["İ", "istanbul"],
    ["İ", "İSTANBUL"],
    ["ẞ", "istanbul"],
    ["𐐀", "istanbul"]
  ])("finds a word in any case after a page of %s, given %s", async (capital, query) => {
    const store = newStore()
    const part = textPart(`${capital.repeat(7000 / capital.length)} İstanbul ${"and so on ".repeat(200)}`)
    await use(store, (archive) => archive.store([{ _tag: "Part", id: "a", role: "user", part }]))
    const hits = await use(store, (archive) => archive.search(query))
    expect(hits).toMatchObject([{ id: "a", page: 1, snippet: expect.stringContaining("İstanbul") }])
  })

  it("names the page, and sees entries that were stored after an earlier search", async () => {
    const program = Effect.gen(function* () {
      const archive = yield* Archive.Archive
      const before = yield* archive.search("value_7_400 ")
      yield* Compaction.compact(H.prompt(H.user("Go."), readOf(7, sourceOf(7, 500)), readOf(8)), clear)
      return [before, yield* archive.search("value_7_400 ")]
    })
    expect(await runBare(program, archiveOf(newStore()))).toMatchObject([[], [{ page: 3, label: "result of read" }]])
  })
})

describe("conversations on one store", () => {
  it.each(["chat-2", "CHAT-1", "chat-1.0", "../chat-1"])(
    "%s reaches nothing of chat-1, and outlives it",
    async (other) => {
      const store = newStore()
      const [id] = idsIn(shown(await compact(store, history, clear)))
      await compact(store, H.prompt(H.user("Go."), H.step({ result: H.text("Other", 200) }), readOf(9)), clear, other)
      expect(await callTool(store, "archive_read", { id, page: 1 }, other)).toMatch(/no such entry/)
      expect(await callTool(store, "archive_search", { query: "compute" }, other)).toMatch(/^Nothing/)

      await use(store, (archive) => archive.clear)
      expect(await use(store, (archive) => archive.entries)).toEqual([])
      expect(await use(store, (archive) => archive.entries, other)).toHaveLength(1)
      await use(store, (archive) => archive.clear, other)
      expect(await Effect.runPromise(store.size)).toBe(0)
    }
  )

  it("lose nothing when compactions of one conversation overlap", async () => {
    const store = newStore()
    const slow = { ...store, set: (key, value) => Effect.andThen(Effect.sleep(1), store.set(key, value)) }
    await Promise.all(reads(0, 20).map((step) => compact(slow, H.prompt(H.user("Go."), step, readOf(99)), clear)))
    expect(await use(store, (archive) => archive.entries)).toHaveLength(20)
  })
})

describe("a store that fails", () => {
  it("costs the compaction, outside a chat", async () => {
    const broken = { ...newStore(), set: () => Effect.fail("disk full") }
    const error = await runBare(Effect.flip(Compaction.compact(history, clear)), archiveOf(broken))
    expect(error).toMatchObject({ _tag: "ArchiveError", operation: "write", cause: "disk full" })
  })

  it("halfway through a write harms neither earlier nor later entries", async () => {
    const store = newStore()
    const torn = {
      ...store,
      set: (key, value) => Effect.andThen(store.set(key, value.slice(0, 100)), Effect.fail("power"))
    }
    const [a, b, c] = reads(0, 3).map((step) => H.prompt(H.user("Go."), step, readOf(99)))
    await compact(store, a, clear)
    await expect(compact(torn, b, clear)).rejects.toThrow(/failed to write/)
    await compact(store, c, clear)
    expect((await use(store, (archive) => archive.entries)).map(({ part }) => part.id)).toEqual(["call_0", "call_2"])
  })

  it("to read is told to the model, and does not end its run", async () => {
    const broken = { ...newStore(), has: () => Effect.fail("offline") }
    expect(await callTool(broken, "archive_search", { query: "x" })).toMatch(/cannot be read/)
  })
})

it("a preview stores nothing, and points nowhere", async () => {
  const store = newStore()
  const { prompt } = await runBare(Compaction.preview(history, clear), archiveOf(store))
  expect(resultsOf(prompt)[0]).toBe("[tool result cleared]")
  expect(await Effect.runPromise(store.size)).toBe(0)
})
