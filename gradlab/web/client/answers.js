// Reading a typed answer, as course/blocks/answers.py does. What is right and wrong comes with the page.

class Unreadable extends Error {}

const LONGEST = 2000;
const AS_GOOD_AS_ZERO = 1e-12;
const NUMBER = /^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$/;
const UNCLEAR = "That arithmetic is unclear. Give each cell by itself, in numbers, with * for times.";
const TIGHT_COMMAS = /(\d),(?=\d)/g;
const WRAPPED = /(^|=) *(?:[a-z]+\.)?(?:array|[Tt]ensor|float32|float64)\(([^=]*?)(?:, *[a-z_]+=[^()]*)?\) *$/;
const wordsOf = (text, gaps = /[\s,;[\]()]+/) => text.split(gaps).filter(Boolean);
const cut = (text) => (text.length > 20 ? `${text.slice(0, 19)}…` : text);
const numbersCounted = (count) => `${count} number${count === 1 ? "" : "s"}`;

function listed(names, joiner = "and", most = 4) {
  if (names.length > most) names = [...names.slice(0, most - 1), `${names.length - most + 1} more`];
  return names.length > 1 ? `${names.slice(0, -1).join(", ")} ${joiner} ${names.at(-1)}` : names.join("");
}

function tidied(typed) {
  if (typed.length > LONGEST) throw new Unreadable("An answer has at most 2,000 characters.");
  if (/[\d０-９.][¼-¾⅐-⅞²³¹⁰-₉]/.test(typed)) throw new Unreadable("Write that in plain digits, as in 1.5.");
  const plain = typed.normalize("NFKC").replace(/[−–]/g, "-").replace(/⁄/g, "/").replace(/∞/g, "inf");
  const text = plain.replace(WRAPPED, "$1$2");
  if (/=[^=]*[\d\])][\s,;]+(and )?[A-Za-z]\w*(\[[^\]]*\])? *=/.test(text)) {
    throw new Unreadable("That is several answers. Give one, as in [1, 2], without names.");
  }
  return text.split(/(?<![<>!])=/).pop().trim();
}

function numberIn(word) {
  const parts = word.split("/");
  if (parts.length > 2 || !parts.every((part) => NUMBER.test(part))) return null;
  const [top, bottom = 1] = parts.map((part) => Number(part.replace(/inf(inity)?/, "Infinity")));
  return bottom === 0 ? null : top / bottom;
}

function readNumbers(typed, counts, shape, posed) {
  const text = tidied(typed.replace(/(?<=[\d)e])⁻?[⁰¹²³⁴-⁹]+/g, "^($&)")).toLowerCase().replace(/\.$/, "").replace(/,? and /g, ", ");
  if (/^(none|absent|null|nothing|no( gradient| path)?)$/.test(text)) return null;
  try {
    return plainNumbers(text, counts, shape);
  } catch (error) {
    const cells = cellsIn(text);
    if (cells.every((cell) => cell.isPlain)) throw error;
    return plainNumbers(workedOut(text, cells, counts[0], posed), counts, shape);
  }
}

function workedOut(text, cells, count, posed) {
  if (text.match(TIGHT_COMMAS) && (cells.length !== count || /\d,0\d/.test(text))) {
    throw new Unreadable("In arithmetic, write decimals with a point, and put a space after each comma.");
  }
  for (const { start, end, value, operands, isPlain } of cells.reverse()) {
    const own = cut(text.slice(start, end));
    if (isNaN(value) && !operands.length) throw new Unreadable(UNCLEAR);
    if (!isFinite(value)) throw new Unreadable(`${own} is not a number: it is too large, or has no value.`);
    const repeats = ([result, its]) =>
      Math.abs(value - result) <= 1e-9 * Math.abs(result) && its.every((each) => operands.includes(each));
    if (!isPlain && posed.some(repeats)) throw new Unreadable(`${own} only repeats the question. Work it out.`);
    text = `${text.slice(0, start)} ${value} ${text.slice(end)}`;
  }
  if (/[-+/] /.test(text)) throw new Unreadable(UNCLEAR);
  return text.trim();
}

function plainNumbers(text, counts, shape) {
  text = text.replace(/(^|[[(,;] *)- +/g, "$1-").replace(/ *\/ */g, "/");
  if (hasDecimalCommas(text, counts)) text = text.replace(TIGHT_COMMAS, "$1.");
  const words = wordsOf(text);
  const stray = words.find((word) => numberIn(word) === null);
  if (stray) throw new Unreadable(`${cut(stray)} is not a number. Write one as 0.5, -2 or 1/3.`);
  if (!counts.includes(words.length)) {
    const advice = text.match(TIGHT_COMMAS) ? " Write decimals with a point." : "";
    throw new Unreadable(`This needs ${numbersCounted(counts[0])}, and you gave ${words.length}.${advice}`);
  }
  if (words.length === counts[0]) {
    requireRows(text, shape.at(-1) ?? counts[0], shape.length > 1);
    requireAxes(text, shape.length);
  }
  return words.map(numberIn);
}

function hasDecimalCommas(text, counts) {
  const [asList, asDecimals] = [wordsOf(text), wordsOf(text.replace(TIGHT_COMMAS, "$1."))];
  const hasPadding = /\d,0\d/.test(text);
  if (asList.length === asDecimals.length || (asList.length === counts[0] && !hasPadding)) return false;
  const isBracketedPair = /[[(] *[^\s,;[\]()]+,[^\s,;[\]()]+ *[\])]/.test(text);
  const fits = counts.includes(asDecimals.length) && !asDecimals.map(numberIn).includes(null);
  if ((isBracketedPair || !fits) && !hasPadding) return false;
  if (/(^|\D)[1-9]\d{0,2},\d{3}(?!\d)/.test(text)) {
    throw new Unreadable("That comma could mean two things. Write 1500, or 1.5.");
  }
  if (hasPadding) return true;
  const signsOfAList = [counts.includes(asList.length), asDecimals.length > 1, !/\d,[1-9]/.test(text)];
  if (signsOfAList.filter(Boolean).length > 1) {
    throw new Unreadable("Those commas could mean two things. Write 4.5 for a decimal, or 4, 5 for two numbers.");
  }
  return true;
}

function requireRows(text, width, isMatrix) {
  const rows = text.split(/[[\]();]/).map((part) => wordsOf(part).length).filter(Boolean);
  const areAll = (length) => rows.every((row) => row === length);
  const isOneRun = rows.length === 1 || areAll(1);
  const isNested = /^[[(] *[[(]/.test(text);
  if (areAll(width) || (isOneRun && !(isMatrix && isNested))) return;
  const lengths = listed([...new Set(rows)]);
  throw new Unreadable(`This needs ${numbersCounted(width)} in a row, and that has rows of ${lengths}.`);
}

function requireAxes(text, rank) {
  const depth = text.match(/^[[( ]*/)[0].replaceAll(" ", "").length;
  if (depth > 1 && depth !== rank) throw new Unreadable(`Those brackets make ${depth} axes, and the answer has ${rank}.`);
}

function readShape(typed) {
  const text = tidied(typed).toLowerCase();
  if (/^(a )?scalar$|^\( *\)$|^\[ *\]$/.test(text)) return [];
  const words = wordsOf(text, /[\s,;[\]()x×*]+|by/);
  if (!words.length || !words.every((word) => /^\d{1,9}$/.test(word))) {
    throw new Unreadable("Write a shape as (2, 3), as (3,), or as () for a scalar.");
  }
  return words.map(Number);
}

function readOps(typed, options) {
  const words = wordsOf(tidied(typed), /[\s,;[\](){}]+/).filter((word) => word !== "and");
  const names = options.map(([own]) => own.split(", "));
  const exact = names.flatMap((own, at) => own.map((name) => [name, at]));
  const known = new Map([...exact.map(([name, at]) => [name.toLowerCase(), at]), ...exact]);
  const whole = words.join(" ").toLowerCase();
  if (["all", "none"].includes(whole) && !known.has(whole)) return whole === "all" ? [...names.keys()] : [];
  const found = words.map((word) => known.get(word) ?? known.get(word.toLowerCase()));
  if (!words.length || found.includes(undefined)) {
    throw new Unreadable(`Name each op by its result: ${listed(names.map((own) => own.sort()[0]), "or", 12)}.`);
  }
  return [...new Set(found)].sort((a, b) => a - b);
}

function read({ kind, counts, shape, options, posed }, typed) {
  if (kind === "ops") return readOps(typed, options);
  return kind === "shape" ? readShape(typed) : readNumbers(typed, counts, shape, posed);
}

// 1 is the most that three significant digits allow.
function distance(given, known) {
  if (given === null || known === null) return given === known ? 0 : Infinity;
  if (given.length !== known.length) return Infinity;
  const gaps = known.map(Number).map((cell, at) => {
    if (!isFinite(cell) || !isFinite(given[at])) return Object.is(cell, given[at]) ? 0 : Infinity;
    const gap = Math.abs(given[at] - cell);
    if (cell === 0 || given[at] === 0) return gap / AS_GOOD_AS_ZERO;
    return gap / (0.00501 * 10 ** Math.max(Math.floor(Math.log10(Math.abs(cell))), -300));
  });
  return Math.max(0, ...gaps);
}

// Gives whether it is right, and any feedback.
function judge(question, given) {
  const off = distance(given, question.right);
  const gaps = question.wrongs.map(([answer]) => distance(given, answer));
  const nearest = gaps.indexOf(Math.min(...gaps));
  if (gaps[nearest] <= Math.min(off, 1)) return { feedback: question.wrongs[nearest][1] };
  if (off === 0 || (question.kind === "numbers" && off <= 1)) return { isRight: true };
  if (question.kind === "ops") {
    const first = question.options.findIndex((_, at) => given.includes(at) !== question.right.includes(at));
    return { feedback: question.options[first][1] };
  }
  if (question.kind === "numbers" && given && question.right && given.length !== question.right.length) {
    return { feedback: question.miscounted };
  }
  const isRounded = off <= 10 && question.right?.map(Number).some((cell) => cell !== Number(cell.toFixed(2)));
  return { feedback: isRounded ? question.close : "" };
}

function echo({ kind, options }, given) {
  if (kind === "choice") return `choice ${given[0] + 1}`;
  if (kind === "ops") return given.map((at) => options[at][0]).join(", ") || "none";
  if (kind === "shape") return `(${given.join(", ")}${given.length === 1 ? "," : ""})`;
  const cells = given?.map((cell) => Number(Math.abs(cell) < 1e4 ? cell.toPrecision(4) : cell.toFixed(0))).join(", ") ?? "none";
  return given?.length > 1 ? `[${cells}]` : cells;
}

const CANNOT_JUDGE = "With no Python, this page cannot judge a formula, unless the lesson states it sign for sign.";

function verdictOnFormula({ stated, wrongs }, typed) {
  const bare = (text) => text.replace(/^[^=]*=(?!=)/, (start) => (/[(<>!]/.test(start) ? start : "")).replace(/\s/g, "");
  const at = stated.map(bare).indexOf(bare(typed));
  if (at < 0) throw new Unreadable(`You said ${typed}, which may be right or wrong. ${CANNOT_JUDGE} Show me gives one to compare with yours.`);
  return { isRight: at === 0, isExact: true, reading: typed, feedback: wrongs[at - 1]?.[1] };
}

// `reading` echoes the answer as it was understood.
function verdictOn(question, typed) {
  const { kind, right } = question;
  if (kind === "formula") return verdictOnFormula(question, typed.trim());
  const given = kind === "choice" ? [Number(typed) - 1] : read(question, typed);
  const reading = echo(question, given);
  return { ...judge(question, given), reading, isExact: reading === echo(question, right?.map(Number)) };
}
