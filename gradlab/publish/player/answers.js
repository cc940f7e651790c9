"use strict";
// Reading a typed answer, as course/answers.py does. What is right and wrong comes with the page.

class Unreadable extends Error {}

const NUMBER = /^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$/;
const wordsOf = (text, gaps) => text.split(gaps).filter(Boolean);

function tidied(text) {
  if (/\d[¼-¾⅐-⅞²³¹⁰-⁹]/.test(text)) throw new Unreadable("Write that in plain digits, as in 1.5.");
  const plain = text.normalize("NFKC").replace(/[−–]/g, "-").replace(/⁄/g, "/").replace(/∞/g, "inf");
  return plain.split("=").pop().trim().toLowerCase();
}

function numberIn(word) {
  const parts = word.split("/");
  if (parts.length > 2 || !parts.every((part) => NUMBER.test(part))) return null;
  const [top, bottom = 1] = parts.map((part) => Number(part.replace(/inf(inity)?/, "Infinity")));
  return bottom === 0 ? null : top / bottom;
}

function readNumbers(typed, counts) {
  let text = tidied(typed).replace(/\.$/, "");
  if (/^(none|absent|null|nothing|no( gradient| path)?)$/.test(text)) return null;
  text = text.replace(/(^|[[(,;] *)- +/g, "$1-").replace(/ *\/ */g, "/");
  const readings = [text, text.replace(/(\d),(?=\d)/g, "$1.")].map((t) => wordsOf(t, /[\s,;[\]()]+/));
  for (const count of counts) {
    for (const words of readings) {
      const cells = words.map(numberIn);
      if (cells.length !== count || cells.includes(null)) continue;
      if (words === readings[1] && /(^|\D)[1-9]\d{0,2},\d{3}(?!\d)/.test(text)) {
        throw new Unreadable("That comma could mean two things. Write 1500, or 1.5.");
      }
      return cells;
    }
  }
  const stray = readings[0].find((word) => numberIn(word) === null);
  if (stray) throw new Unreadable(`${stray} is not a number. Write one as 0.5, -2 or 1/3.`);
  const needs = `${counts[0]} number${counts[0] === 1 ? "" : "s"}`;
  throw new Unreadable(`This needs ${needs}, and that is ${readings[0].length}.`);
}

function readShape(typed) {
  const text = tidied(typed);
  if (/^(a )?scalar$|^\( *\)$|^\[ *\]$/.test(text)) return [];
  const words = wordsOf(text, /[\s,;[\]()x×*]+|by/);
  if (!words.length || !words.every((word) => /^\d+$/.test(word))) {
    throw new Unreadable("Write a shape as (2, 3), as (3,), or as () for a scalar.");
  }
  return words.map(Number);
}

function readOps(typed, options) {
  const words = wordsOf(tidied(typed), /[\s,;[\](){}]+/).filter((word) => word !== "and");
  if (["all", "none"].includes(words.join())) return words[0] === "all" ? [...options.keys()] : [];
  const found = words.map((word) => options.findIndex(([names]) => names.toLowerCase().split(", ").includes(word)));
  if (!words.length || found.includes(-1)) throw new Unreadable("Name each op by its result.");
  return [...new Set(found)].sort((a, b) => a - b);
}

// 1 is the most that three significant digits allow.
function distance(given, known) {
  if (given === null || known === null) return given === known ? 0 : Infinity;
  if (given.length !== known.length) return Infinity;
  const gaps = known.map(Number).map((cell, at) => {
    if (!isFinite(cell) || !isFinite(given[at])) return Object.is(cell, given[at]) ? 0 : Infinity;
    const size = Math.abs(cell);
    return Math.abs(given[at] - cell) / (size < 1e-6 ? 1e-6 : 0.501 * 10 ** (Math.floor(Math.log10(size)) - 2));
  });
  return Math.max(0, ...gaps);
}

// Gives whether it is right, any feedback, and the view of the scene that corrects it.
function judge(question, given) {
  const off = distance(given, question.right);
  const gaps = question.wrongs.map(([answer]) => distance(given, answer));
  const nearest = gaps.indexOf(Math.min(...gaps));
  if (gaps[nearest] <= Math.min(off, 1)) {
    return { feedback: question.wrongs[nearest][1], scene: question.scenes[nearest] };
  }
  if (off === 0 || (question.kind === "numbers" && off <= 1)) return { isRight: true };
  if (question.kind === "ops") {
    const first = question.options.findIndex((_, at) => given.includes(at) !== question.right.includes(at));
    return { feedback: question.options[first][1] };
  }
  const isRounded = off <= 10 && question.right.some((cell) => cell !== Number(Number(cell).toFixed(2)));
  return { feedback: isRounded ? question.close : "" };
}
