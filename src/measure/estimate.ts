import { codeAt } from "../base/text.js"

/**
 * Estimates o200k_base's count without its vocabulary. That tokenizer splits text into words, groups of three digits,
 * runs of punctuation and runs of whitespace, and most such pieces are one token. So a character that opens a piece
 * costs about 1, and a character that continues one costs its chance of breaking the piece in two.
 *
 * The fractions are a least-squares fit to code, prose, logs and encoded data, set a few percent high because a low
 * estimate overflows the window while a high one only compacts early. `bench/estimator.ts` measures the error.
 */
const COST = {
  piece: 1,
  free: 0,

  /** A word takes in the space before it, and often one mark, as in `.length` or `_id`. */
  wordAfterJoiner: 0.065,
  wordAfterMark: 0.73,
  wordAfterTab: 0.2,
  /** A short word of common letter pairs is one token. Past a dozen letters or so, it is no word at all. */
  letterOfLongWord: 0.13,
  letterOfEndlessWord: 0.3,
  /** The vocabulary knows far more words in capitals with a space in front than without. */
  capitalOfBareWord: 0.14,
  /** Added for two letters that English and code seldom or hardly ever join. This is what tells base64 from words. */
  uncommonPair: 0.24,
  rarePair: 0.71,
  /** An accent also pays for the rest of its word, which splits more often than an English one. */
  accent: 0.59,
  letterAfterAccent: 0.091,

  /** Runs such as `":"` and `);` are single tokens. */
  secondMark: 0.13,
  laterMark: 0.3,
  laterSeparator: 0.054,
  repeatedRule: 0.05,
  repeatedMark: 0.35,

  repeatedSpace: 0.01,
  repeatedBreak: 0.065,
  halfOfCrLf: 0.13,
  mixedWhitespace: 0.3,
  breakAfterMark: 0.047
}

// Han and Hangul characters with a token of their own, in two bands by that token's rank. The commonest mostly merge
// into words, and a character in neither band takes two tokens or more.
const COMMONEST_HAN =
  "一万三上下不与业个中为主久么之乐也买了争事二于五亚交产京人什今他代以件任会位体作你保信值元先免入全公六关其内册" +
  "出分划利到制前力加务动势化区单博卡县双发取口可台号司合同名后吗和品哪商四回国图在地场址城外多夜大天奖女好如娱子" +
  "字学安官定实客家对小少就山工市幕平年庆度建开式当录彩影得心快怎性总息情意戏成我户所手技投报拍招据接推提播放数文" +
  "料新方无日时明是時更最月有服期本机来果样次正此比民水法注洲海清港游源点热無爱片版牌特玩现球理生用电男登的目直相" +
  "看真码示社神福站第等管米类精系级线经结综网美群老者联育能自色行表要观规视解计讯记论说请费资赛赢走车软载过运这进" +
  "送选通道部都里重量金钱长门间际院集霸青面页频香马高"
const FREQUENT_HAN =
  "丁七专且世东丝两严丰串举义九习乡书乱乳予云互些享亲亿仅介从付仙们价份企伊休众优传伦伯但低住何余使例供依価便修俺" +
  "個倍候假做停健偷像儿充光克兑党八兰共兴兵具典养円再写军农冠决况准几凰击切列则创初别刷剧副办功助動務包北医十千升" +
  "午半华协卓南卫印即厅历压原去参又及友反受变古另只叫史右吃各吉向否吧听告员周味命哈响員哥售啊問啪善喜噜器因团园围" +
  "國圖土均坚坛型域基堂報場境增士声売处备复夏太夫央失头奇套奶她妇妹妻始姐委威婆婚婷媒存季孩宁完宝実审室害容宾密富" +
  "导対射将尊尔尚尼局居展属岁岛川州左巧差己已巴币布师希带常干并广序库应底店府座康引张强形待很律後微德必志念态思您" +
  "惠想愛感或战截房才打执批找承把护担拉择拿持挂指按换排控描插搜摸撸操支收改攻政故效教整斗断斯施旅族旗早易星春显晚" +
  "普景智曲書朋望朝木未术杀权李材村条東板极构析林查标校核根格案检森業楽様模機欢欧欲款歌止步武死段母每毛气気永求汇" +
  "江汽沙没河油治波津活派流测济消深添温湖湾满漏演漫潮激火然照熟爽牛物犯状狗狠猜玄率玉王环班現田由申画界留略番病発" +
  "白百皇盈益监盘盛盟省県眼着知短石研破确碰票禁离私种科秒秘积称移程税稳稿究空立竞章端笑符答策签简算箱篇篮約素索結" +
  "網線红约纪组细织终绍给络统续维编罗置考而职肉肖股胆胜脑至致航艇良艺节花苏英范草荐获菜营落蕉藏虎蛋融血術衣被装西" +
  "見視见览觉角言計記設評話語說警订认让议讲许设证评识诉词试话询该详语误读课谁调谢谱象豪費資负财责败账货质购贴贵赌" +
  "赔赚起超越足跑跟路身車載转辆辑输边込达迎近返还远违连述追退透速造連邀那邮配酒采野钟铁银链销锋错键長開間関问闻队" +
  "防阳阿陆降限除险随难零雷電需露非靠革韩音頻项预领题额風风飞食餐首验骗體鱼鲁黄黑龙"
const COMMONEST_HANGUL =
  "가간개거게경계고공과관교구국그글금기까나내년는능니다단당대데도동되된드들디라래러레려력로록료르를리마만매며면명" +
  "모무문물미바방번보부분비사산상생서선성세소수스습시식신실아안야어업었에여연영오와요용우운원월위유으은을음의이인" +
  "일임입있자작장재적전정제조주중지진차체출치카크타터트품프하학한할합해했행호화회히"
const FREQUENT_HANGUL =
  "각갈감갑값강같객건걸검겁것겠겨격견결겼곡곤골곳광괴군굴궁권귀규균극근급긴길김깔깨꺼께껴꽃꾸꿈끄끌끔끝끼낌난날남" +
  "납났낸낼냈냐냥너널넘네넷녀녁념녕노논놀농높놓누눈뉴느늘닉닌님닝닥닫달담답닷댓더덕던덤델독돈돌돼됐될됨됩두둘뒤득" +
  "든듯등딩따때떠떤또뜨뜻락란람랍랑랙랜램랩랫략량럭런럴럼럽렇렉렌렛련렬렴렵렸령례론롤롭롯뢰루룸룹류률른름릭린릴림" +
  "립릿링막많말맛망맞맥맨머먹먼멀메멘몇목몬몰몸못뮤므민밀밍및박밖반받발밤배백버벌범법베벤벨벽변별병복본볼봉봐봤북" +
  "불붙뷰브블빈빌빙빛빠뿐쁘쁜삭살삼새색샵석설섭센셀셔션셜셨속손솔송쇄쇼숙순술숨쉬쉽슈슨슬슴슷승심십싱싶싸써쓰쓴씀" +
  "씨씩씬악않알암압았앙앞애액앤앨약양억언얼엄없엇엔엘역열염였예옥온올옵완왔왕왜외욕욱울움웃워웠웨웹윈육윤율융응익" +
  "읽잔잘잠잡쟁저절점접젝젠져졌족존좀종좋좌죄죠죽준줄줘즈즌즐즘증직질짐집짓징짜짝째쪽찌찍착찬찮찰참창찾채책처척천" +
  "철첨첫청쳐쳤초촉촌총최추축춘춤충춰취츠측층칙친칠침칭칼캐커컨컬컴컵케켓켜코콘콜콩쿠큐큰클큼키킨킬킹탁탄탈탕태택" +
  "턴털테텍텐텔템토톡톤통퇴투튀튜특튼틀티틱틴팀팅파판팔패팩팬퍼페펴편평폐포폭폰폴폼표푸풀풍퓨픈플피픽핀필핏핑함항" +
  "향허헌험헤혀혁현혈협형혜혹혼홀홈홍확환활황획효후훈휘휴흡흥희힌힘"

/** Tokens for a character outside ASCII, and what it adds to a space before it. A later range overrides an earlier. */
const SCRIPTS: ReadonlyArray<readonly [characters: string, cost: number, afterSpace: number]> = [
  ["\u0080-\u07ff", 1.7, 1], // Rarer scripts and symbols fall back to about a token a byte.
  ["\u0800-\uffff", 2.3, 1.5],
  ["\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u00a0-\u00bf×÷", 1, 0.3], // Control codes and Latin-1 signs
  ["\u0300-\u036f", 1.5, 1], // Combining accents
  ["\u0370-\u03ff", 0.28, 0], // Greek
  ["\u0400-\u052f", 1.4, 0.41], // Cyrillic
  ["а-яё", 0.14, 0], // Russian small letters
  ["\u0530-\u05ff\u10a0-\u10ff", 0.38, 0], // Armenian, Hebrew, Georgian
  ["\u0600-\u06ff", 0.32, 0], // Arabic
  ["\u0900-\u097f", 0.29, 0], // Devanagari
  ["\u0980-\u0e7f", 0.38, 0], // Other Indic scripts, Thai
  ["\u0a00-\u0a7f\u0b00-\u0b7f\u0d80-\u0dff\u1000-\u109f\u1780-\u17ff", 0.52, 0.38], // Less common Indic scripts
  ["\u2190-\u2bff", 1.7, 1], // Arrows, mathematics, shapes
  ["\u2000-\u203a€™→│├└✓✅❤\ufe0f\ufffd", 1, 0.15], // Typographic marks and everyday symbols
  ["\u3000-\u301f\uff01-\uff1f", 0.78, 0.5], // CJK punctuation
  ["\u3040-\u30ff", 0.67, 0.29], // Kana
  ["\ud800-\udfff", 0.93, 0.39], // Each half of an emoji
  ["\u4e00-\u9fff", 1.69, 1.17], // Han
  [FREQUENT_HAN, 0.9, 0.67],
  [COMMONEST_HAN, 0.53, 0.27],
  ["\uac00-\ud7a3", 2.08, 1.07], // Hangul
  [FREQUENT_HANGUL, 1.42, 0.29],
  [COMMONEST_HANGUL, 0.4, 0.036]
]

/** `letter:often/sometimes`: what follows each letter in the vocabulary's commonest words. Any other pair is rare. */
const FOLLOWERS = `
  a:abcdgiklmnprstuvy/fhjwxz b:aeiloru/jst c:aehiklortu/csy d:aeiosu/dglrvy e:acdefgilmnprstvx/bhkoquwyz
  f:aefio/lrtu g:aehioru/glnsy h:aeiot/nruy i:abcdefglmnoprstv/hjkqxz j:/aeou k:ei/anostu l:adeilostuy/cfkpv
  m:abeimop/suy n:acdeginostu/fhjklmvy o:bcdgiklmnoprstuvw/aefxy p:aeiloprtu/dhsy q:u/ r:acdegimnorstuy/fklpv
  s:acehiopstu/fklmqwy t:aehiorstuy/cflmnpw u:acdegilmnprst/bfk v:aei/o w:aei/hnors x:x/aceipt y:/aceilmnopst
  z:/aeio`

// The kinds of character. The kind of `SCRIPTS[i]` is `SCRIPT + i`.
const BREAK = 0
const SPACE = 1
const TAB = 2
const DIGIT = 3
const LOWER = 4
const UPPER = 5
const ACCENT = 6
const JOINER = 7
const OPENER = 8
const SEPARATOR = 9
const RULE = 10
const MARK = 11
const SCRIPT = 12

/** All that the cost of a character depends on, apart from the character before it. */
interface State {
  readonly kind: number
  /** The length of the piece so far, up to where it stops mattering. */
  readonly length: number
  /** Whether a run of marks or capitals took in the space before it. */
  readonly spaced: boolean
}

const LONG_WORD = 7
const ENDLESS_WORD = 14

const isLetter = (kind: number): boolean => kind >= LOWER && kind <= ACCENT
const isMark = (kind: number): boolean => kind >= JOINER && kind <= MARK
const isWhitespace = (kind: number): boolean => kind <= TAB

const wordCost = (state: State): number => {
  if (state.kind === SPACE) return COST.free
  if (state.kind === TAB) return COST.wordAfterTab
  if (!isMark(state.kind) || state.length > 1 || state.spaced) return COST.piece
  return state.kind === JOINER || state.kind === OPENER ? COST.wordAfterJoiner : COST.wordAfterMark
}

const letterCost = (state: State, kind: number): number => {
  if (state.kind === ACCENT) return COST.letterAfterAccent
  if (state.length >= ENDLESS_WORD) return COST.letterOfEndlessWord
  if (kind === UPPER) return state.spaced ? COST.free : COST.capitalOfBareWord
  return state.length >= LONG_WORD ? COST.letterOfLongWord : COST.free
}

const markCost = (state: State, kind: number, repeats: boolean): number => {
  if (state.length === 1) return COST.secondMark
  if (repeats) return kind === RULE || kind === JOINER ? COST.repeatedRule : COST.repeatedMark
  return kind === SEPARATOR ? COST.laterSeparator : COST.laterMark
}

type Step = readonly [cost: number, next: State]

const whitespaceStep = (state: State, kind: number, repeats: boolean): Step => {
  const next = (length: number): State => ({ kind, length, spaced: false })
  if (kind === BREAK && isMark(state.kind)) return [COST.breakAfterMark, next(1)]
  if (!isWhitespace(state.kind)) return [COST.piece, next(1)]
  if (kind === BREAK && state.kind === BREAK) return [repeats ? COST.repeatedBreak : COST.halfOfCrLf, next(1)]
  if (kind === BREAK) return [COST.mixedWhitespace, next(1)]
  // An indent is a piece, and its last character belongs to the next one.
  if (state.kind === BREAK) return [COST.piece, next(1)]
  if (state.length === 1) return [COST.piece, next(2)]
  if (kind !== state.kind) return [COST.mixedWhitespace, next(2)]
  return [kind === SPACE ? COST.repeatedSpace : COST.repeatedBreak, next(2)]
}

const step = (state: State, kind: number, repeats: boolean): Step => {
  const afterSpace = state.kind === SPACE
  const opened: State = { kind, length: 1, spaced: afterSpace && (kind === UPPER || isMark(kind)) }
  const continued = (limit: number): State => ({ ...state, kind, length: Math.min(state.length + 1, limit) })

  if (kind >= SCRIPT) {
    const [, cost, costAfterSpace] = SCRIPTS[kind - SCRIPT]!
    // Outside ASCII, few characters merge with themselves.
    return [afterSpace ? costAfterSpace : repeats ? Math.max(cost, COST.piece) : cost, { ...opened, kind: SCRIPT }]
  }
  if (isWhitespace(kind)) return whitespaceStep(state, kind, repeats)
  if (kind === DIGIT) return state.kind === DIGIT && state.length < 3 ? [COST.free, continued(3)] : [COST.piece, opened]
  if (isMark(kind)) {
    return isMark(state.kind)
      ? [markCost(state, kind, repeats), continued(2)]
      : [afterSpace ? COST.free : COST.piece, opened]
  }
  if (kind === ACCENT) return [COST.accent, opened]
  if (!isLetter(state.kind) || (kind === UPPER && state.kind === LOWER)) return [wordCost(state), opened]
  return [letterCost(state, kind), continued(ENDLESS_WORD)]
}

/** Costs are summed as integers, in this many parts of a token. */
const UNIT = 1000

/** A column of the transition table is a kind of character, doubled, plus one if it repeats the character before. */
const COLUMNS = (SCRIPT + SCRIPTS.length) * 2

interface Tables {
  /** By UTF-16 code unit. */
  readonly kinds: Uint8Array
  /** By a state's row plus a column. The high half is the cost, and the low half is the next state's row. */
  readonly transitions: Int32Array
  /** By two ASCII codes, seven bits each. */
  readonly pairs: Uint16Array
}

const makeKinds = (): Uint8Array => {
  const kinds = new Uint8Array(0x10000).fill(MARK)
  const assign = (characters: string, kind: number): void => {
    for (const [, first, last = first] of characters.matchAll(/(.)(?:-(.))?/gs)) {
      kinds.fill(kind, first!.charCodeAt(0), last!.charCodeAt(0) + 1)
    }
  }
  SCRIPTS.forEach(([characters], index) => assign(characters, SCRIPT + index))
  assign("\r\n", BREAK)
  assign(" ", SPACE)
  assign("\t", TAB)
  assign("0-9", DIGIT)
  assign("a-z", LOWER)
  assign("A-Z", UPPER)
  assign("À-ÖØ-öø-žơưșțẠ-ỹ", ACCENT)
  assign("-._/", JOINER)
  assign("('’", OPENER)
  assign('",:;\\', SEPARATOR)
  assign("=*#~─━═", RULE)
  assign("█", MARK)
  return kinds
}

/** Runs `step` ahead of time for every state that it can reach. */
const makeTransitions = (): Int32Array => {
  const states: State[] = [{ kind: SCRIPT, length: 1, spaced: false }]
  const transitions: number[] = []
  for (const state of states) {
    for (let column = 0; column < COLUMNS; column++) {
      const [cost, next] = step(state, column >> 1, column % 2 === 1)
      const known = states.findIndex(
        (s) => s.kind === next.kind && s.length === next.length && s.spaced === next.spaced
      )
      const row = (known >= 0 ? known : states.push(next) - 1) * COLUMNS
      transitions.push((Math.round(cost * UNIT) << 16) | row)
    }
  }
  return Int32Array.from(transitions)
}

const makePairs = (): Uint16Array => {
  const pairs = new Uint16Array(128 * 128)
  const upper = (code: number): number => code - 0x20
  for (const [, letter = "", often = "", sometimes = ""] of FOLLOWERS.matchAll(/(\w):(\w*)\/(\w*)/g)) {
    const first = letter.charCodeAt(0)
    for (const follower of "abcdefghijklmnopqrstuvwxyz") {
      if (often.includes(follower)) continue
      const second = follower.charCodeAt(0)
      const cost = Math.round((sometimes.includes(follower) ? COST.uncommonPair : COST.rarePair) * UNIT)
      // A capital after a small letter opens a new word, so those two make no pair.
      pairs[(first << 7) | second] = cost
      pairs[(upper(first) << 7) | second] = cost
      pairs[(upper(first) << 7) | upper(second)] = cost
    }
  }
  // Unlike line feeds, carriage returns hardly merge.
  pairs[(0x0d << 7) | 0x0d] = UNIT / 2
  return pairs
}

let tables: Tables | undefined

/** An estimate of a text's tokens in o200k_base, from one pass that allocates nothing. */
export const estimateTokens = (text: string): number => {
  const { kinds, transitions, pairs } = (tables ??= {
    kinds: makeKinds(),
    transitions: makeTransitions(),
    pairs: makePairs()
  })
  let total = 0
  let row = 0
  let previous = 0
  for (let i = 0, { length } = text; i < length; i++) {
    const code = codeAt(text, i)
    const transition = transitions[row + kinds[code]! * 2 + Number(code === previous)]!
    total += (transition >> 16) + ((previous | code) < 128 ? pairs[(previous << 7) | code]! : 0)
    row = transition & 0xffff
    previous = code
  }
  return text.length === 0 ? 0 : Math.max(1, Math.round(total / UNIT))
}
