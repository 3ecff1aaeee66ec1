/** The guarantees, checked from the outside. It shares no code with the library. */
const partsOf = (message) => (message.role === "system" ? [] : message.content)
const kindOf = (message) => message.options?.["effect-compaction"]?.kind
const isRequest = (message) => message.role === "user" && kindOf(message) === undefined
const spoken = (messages) => messages.filter(({ role }) => role !== "system")
const wording = (message) => JSON.stringify(message.content)

/** What a provider would refuse a request for, with one entry for each fault. */
export const faultsOf = (messages): Array<string> => {
  const faults = []
  const providerCalls = []
  let waiting = []
  const settle = (list, id) => list.includes(id) && list.splice(list.indexOf(id), 1)
  for (const message of [...messages, { role: "system" }]) {
    if (message.role !== "tool") {
      faults.push(...waiting.map((id) => `no result for ${id}`))
      waiting = []
    }
    if (message.role !== "system" && message.content.length === 0) faults.push("empty message")
    for (const part of partsOf(message)) {
      const open = part.providerExecuted ? providerCalls : waiting
      if (part.type === "text" && part.text.trim() === "") faults.push("blank text")
      if (part.type === "tool-call") open.push(part.id)
      if (part.type === "tool-result" && !settle(open, part.id)) faults.push(`no call for ${part.id}`)
    }
  }
  if ((spoken(messages)[0]?.role ?? "user") !== "user") faults.push("opens on another role")
  return faults.concat(providerCalls.map((id) => `no result for ${id}`))
}

/** The faults of `after` that `before` did not have. */
export const newFaults = (before, after): Array<string> => {
  const known = faultsOf(before)
  return faultsOf(after).filter((fault) => !(known.includes(fault) && known.splice(known.indexOf(fault), 1)))
}

const unseenResults = (messages) =>
  messages
    .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    .flatMap(partsOf)
    .filter(({ type }) => type === "tool-result")

const pinsOf = (messages) => messages.filter((message) => kindOf(message) === "pin").map(wording)
const isSubsequence = (some, all) =>
  all.reduce((found, each) => found + Number(each === some[found]), 0) === some.length

const NOTES = ["summary", "digest", "receipt"]

const isWellFormed = (messages) =>
  messages.flatMap(partsOf).every((part) => {
    const texts = [part.text, part.result, part.params?._clamped]
    return texts.every((text) => typeof text !== "string" || text.isWellFormed())
  })

/** The guarantees that an edit broke. `mayCut` allows an unseen result to come back shorter. */
export const breachesOf = (before, after, mayCut = false): Array<string> => {
  const same = (pick) => JSON.stringify(pick(before).map(wording)) === JSON.stringify(pick(after).map(wording))
  const survives = (result) =>
    unseenResults(after).some(
      (other) => other.id === result.id && (mayCut || JSON.stringify(other.result) === JSON.stringify(result.result))
    )
  // What the library writes may happen to read like something that it wrote before, so that is left out.
  const gone = new Set(
    before
      .filter((message) => !after.includes(message))
      .map((message) => JSON.stringify(message))
      .filter((json) => !json.includes('"effect-compaction":'))
  )
  const checks = {
    "system messages": same((messages) => messages.filter(({ role }) => role === "system")),
    "system prompt first": before[0]?.role !== "system" || after[0].role === "system",
    pins: isSubsequence(pinsOf(before), pinsOf(after)),
    "current request": same((messages) => messages.filter(isRequest).slice(-1)),
    "unseen results": unseenResults(before).every(survives),
    "last role": spoken(before).at(-1)?.role === spoken(after).at(-1)?.role,
    identity: after.every((message) => before.includes(message) || !gone.has(JSON.stringify(message))),
    "code points": isWellFormed(after),
    "one note of a kind": NOTES.every((kind) => after.filter((message) => kindOf(message) === kind).length <= 1)
  }
  return newFaults(before, after).concat(Object.keys(checks).filter((name) => !checks[name]))
}
