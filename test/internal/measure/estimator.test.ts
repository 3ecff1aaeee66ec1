import { Tokenizer } from "effect-compaction"
import * as fc from "fast-check"
import { Tiktoken } from "js-tiktoken/lite"
import o200k from "js-tiktoken/ranks/o200k_base"
import { createHash } from "node:crypto"
import { describe, expect, it } from "vitest"

const { estimate } = Tokenizer

const reference = new Tiktoken(o200k)
const ratioOf = (text: string): number => estimate(text) / reference.encode(text).length

const noise = (seed: string, outputLength: number): Buffer =>
  createHash("shake256", { outputLength }).update(seed).digest()

const logRecords = Array.from({ length: 40 }, (_, index) => {
  const bytes = noise(`record ${index}`, 44)
  return {
    at: new Date(1.7e12 + bytes.readUInt32BE(0)).toISOString(),
    severity: ["notice", "warning", "error"][index % 3],
    shipment: bytes.toString("hex", 4, 20).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
    commit: bytes.toString("hex", 20, 40),
    detail: { text: ["label printed", "carrier did not answer"][index % 2], grams: bytes.readUInt16BE(40) }
  }
})

const mainKinds = {
  TypeScript: `export class RateLimiter {
  private readonly buckets = new Map<string, { tokens: number; updatedAt: number }>()

  constructor(private readonly capacity: number, private readonly perSecond: number) {}

  /** Takes one token for the key, and says whether there was one to take. */
  tryAcquire(key: string, now = Date.now()): boolean {
    const bucket = this.buckets.get(key) ?? { tokens: this.capacity, updatedAt: now }
    const refilled = Math.min(this.capacity, bucket.tokens + ((now - bucket.updatedAt) / 1000) * this.perSecond)
    if (refilled < 1) return false
    this.buckets.set(key, { tokens: refilled - 1, updatedAt: now })
    return true
  }
}`,
  Python: `def merge_intervals(intervals, max_gap=0):
    """Join the intervals that overlap or lie within max_gap of each other."""
    merged = []
    for start, end in sorted(intervals, key=lambda pair: pair[0]):
        if end < start:
            raise ValueError(f"interval ends before it starts: {start}..{end}")
        if merged and start - merged[-1][1] <= max_gap:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [tuple(pair) for pair in merged]`,
  English:
    "The ferry left an hour late, and by the time it cleared the harbour the wind had swung round to the north. " +
    "Most of the passengers went below. Marta stayed on deck with her collar turned up, counting the lighthouses " +
    "as her grandfather had taught her, and wondering whether anyone would still be waiting on the other side. " +
    "She had written twice without an answer. It was possible, of course, that the letters had never arrived; " +
    "the island's post office opened only on Tuesdays, and its keeper was famously forgetful.",
  "compact JSON logs": logRecords.map((record) => JSON.stringify(record)).join("\n"),
  "indented JSON logs": JSON.stringify(logRecords, null, 2),
  Korean:
    "어제 저녁에 배포한 뒤로 결제 요청이 가끔 실패한다는 문의가 들어왔습니다. 로그를 살펴보니 데이터베이스 연결이 " +
    "부족해서 생긴 문제였습니다. 우선 연결 수를 늘려 두었고, 내일 오전 회의에서 근본적인 해결 방법을 논의할 예정입니다. " +
    "주말에는 비가 온다고 하니 워크숍 장소도 실내로 바꾸는 것이 좋겠습니다. 의견이 있으면 오늘 안으로 알려 주세요.",
  "simplified Chinese":
    "昨天晚上发布新版本以后，有用户反映付款偶尔会失败。我们查看了日志，发现原因是数据库连接不够用。" +
    "目前已经临时增加了连接数量，明天上午开会再讨论彻底的解决办法。另外，天气预报说周末会下雨，" +
    "所以团队活动最好改在室内举行。如果大家有别的想法，请在今天下班之前告诉我。",
  "traditional Chinese":
    "昨天晚上發布新版本以後，有使用者反映付款偶爾會失敗。我們查看了紀錄，發現原因是資料庫連線不夠用。" +
    "目前已經暫時增加了連線數量，明天上午開會再討論徹底的解決辦法。另外，氣象預報說週末會下雨，" +
    "所以團隊活動最好改在室內舉行。如果大家有別的想法，請在今天下班之前告訴我。",
  base64: noise("base64", 3000).toString("base64")
}

const otherKinds = {
  Japanese: "昨夜のリリース以降、支払いがときどき失敗するという報告がありました。原因は接続数の不足でした。",
  Russian: "После вчерашнего обновления платежи иногда не проходят. Оказалось, что базе данных не хватает соединений.",
  Arabic: "بعد تحديث الأمس تفشل بعض عمليات الدفع أحيانًا. تبين أن قاعدة البيانات لا تملك اتصالات كافية.",
  Hindi: "कल के बदलाव के बाद कभी-कभी भुगतान विफल हो जाता है। पता चला कि डेटाबेस में कनेक्शन कम पड़ रहे थे।",
  German: "Seit der gestrigen Änderung schlagen Zahlungen gelegentlich fehl, weil der Datenbank Verbindungen fehlen.",
  Polish: "Od wczorajszej zmiany płatności czasem się nie udają, ponieważ bazie danych brakuje połączeń.",
  emoji: "Shipped 🎉🚀 thanks 🙏🏽 ✅ tests ❌ docs 🐛🔧 👩‍💻",
  hex: noise("hex", 500).toString("hex"),
  numbers: Array.from(noise("numbers", 200), (byte) => (byte / 7).toFixed(4)).join(", "),
  "minified code": "function n(e,t){for(var r=[],o=0;o<e.length;o++)t(e[o],o)&&r.push(e[o]);return r.length?r:void 0}"
}

describe("the default estimator", () => {
  it.each(Object.entries(mainKinds))("is within -10 to +20 percent of o200k_base on %s", (_, text) => {
    expect(ratioOf(text)).toBeGreaterThanOrEqual(0.9)
    expect(ratioOf(text)).toBeLessThanOrEqual(1.2)
  })

  it.each(Object.entries(otherKinds))("is roughly right on %s", (_, text) => {
    expect(ratioOf(text)).toBeGreaterThanOrEqual(0.75)
    expect(ratioOf(text)).toBeLessThanOrEqual(1.4)
  })

  it.each([" ", "\n", "\r", "\r\n", "\t", "a", "z", "7", "=", "{", "the", "word ", "가", "的", "😀"])(
    "counts at least half of a long run of %j",
    (unit) => expect(ratioOf(unit.repeat(300))).toBeGreaterThanOrEqual(0.5)
  )

  it("counts nothing for no text", () => expect(estimate("")).toBe(0))

  it("gives any other text a positive integer that does not fall as the text grows", async () => {
    const codeUnit = fc.nat(0xffff).map((code) => String.fromCharCode(code))
    const text = fc.oneof(fc.string({ minLength: 1 }), fc.string({ unit: codeUnit, minLength: 1 }))
    await fc.assert(
      fc.property(text, text, (head, tail) => {
        expect(Number.isInteger(estimate(head))).toBe(true)
        expect(estimate(head)).toBeGreaterThan(0)
        expect(estimate(head + tail)).toBeGreaterThanOrEqual(estimate(head))
      })
    )
  })

  // Stored marks hold estimates, so a change to any of them is a change of format.
  it("gives the same figures as ever, whatever the length and however much of the text is ASCII", () => {
    const others = ["é", "я", "→", "的", "😀", "\ud83d", "\udc00", "\ufffd"]
    const prose = Object.values(mainKinds).join("\r\n")
    const estimates = Array.from({ length: 600 }, (_, index) => {
      const length = index % 10 === 0 ? 4090 + index * 9 : index
      const rarity = [0, 1, 8, 128][index % 4]!
      const characters = Array.from(noise(`text ${index}`, length), (byte, at) => {
        if (byte < rarity) return others[(byte + at) % others.length]
        return index % 3 === 0 ? String.fromCharCode(byte >> 1) : prose[(index * 31 + at) % prose.length]
      })
      return estimate(characters.join(""))
    })
    expect(createHash("sha256").update(estimates.join()).digest("hex").slice(0, 16)).toBe("6cb234d4a71e19bb")
  })

  it("does not overflow on millions of tokens", () => expect(estimate(" the".repeat(3e6))).toBe(3e6))
})
