const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const dialog = document.querySelector("dialog");
const codeLines = JSON.parse(byId("lines").textContent);

// The page holds each piece of feedback and each line of code once, and refers to them by number.
function fill(holder, numbers) {
  const pieces = numbers.split(" ").filter(Boolean);
  holder.replaceChildren(...pieces.map((number) => byId(`p${number}`).content.cloneNode(true)));
  for (const block of all("[data-lines]", holder)) {
    block.dataset.lines.split(" ").forEach((index, offset) => {
      const number = Number(block.dataset.first) + offset;
      const line = document.createElement(number === Number(block.dataset.marked) ? "mark" : "span");
      line.dataset.number = number;
      line.textContent = codeLines[index];
      block.append(line);
    });
  }
}

function fillExamples(within) {
  for (const example of all(".example:empty", within)) fill(example, example.dataset.pieces);
}

document.addEventListener("toggle", (event) => fillExamples(event.target), true);

// Lower case and without accents, so that "zoe" finds Zoë and "soren" finds Søren.
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", "’": "'" };
function plain(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
  return bare.replace(/[^\0-~]/gu, (letter) => PLAIN_LETTERS[letter] ?? letter);
}

// Spreadsheets drop the leading zeros of an id.
const asKey = (text) => plain(text).trim().replace(/^0+(?=.)/, "");

const students = all("#students tbody tr").map((row) => {
  const [name, score, ids, emails, submission] = [...row.cells].map((cell) => cell.textContent.trim());
  return {
    row, name, score, ids, emails, submission,
    link: row.querySelector("a").hash,
    keys: [...ids.split(", "), ...emails.split(", "), submission].map(asKey),
    text: plain(["", name, ids, emails, submission].join(" ")),
  };
});

function search(query) {
  const words = plain(query).split(/[\s,]+/).filter(Boolean);
  const key = asKey(query);
  // A whole id, email or submission finds its owner alone, even if it is part of another.
  const isName = (student) => plain(student.name) === key && asKey(student.submission) === key;
  let found = students.filter((student) => key && student.keys.includes(key) && !isName(student));
  // Failing that, the starts of words are tried, and then any part of them.
  for (const before of [" ", ""]) {
    if (found.length) break;
    found = students.filter(({ text }) => words.every((word) => text.includes(before + word)));
  }
  const shown = new Set(found);
  for (const student of students) student.row.hidden = !shown.has(student);
  let status = `${found.length} of ${students.length} submissions match.`;
  if (!found.length) status = `No student matches “${query.trim()}”.`;
  document.querySelector("[role=status]").textContent = words.length ? status : "";
}

document.querySelector("input").addEventListener("input", (event) => search(event.target.value));

// The address names the open submission, so that it can be shared.
function showAddressed() {
  const student = students.find(({ link }) => link === location.hash);
  if (!student) return dialog.close();
  const { name, score, ids, emails, submission, row } = student;
  byId("whose").textContent = `${name}: ${score === "–" ? "no score" : `${score}\u00a0/\u00a0${row.dataset.max}`}`;
  byId("identity").textContent = [ids && `Id ${ids}`, emails, submission].filter(Boolean).join(" · ");
  fill(byId("feedback"), row.dataset.feedback);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

addEventListener("hashchange", showAddressed);
showAddressed();

dialog.addEventListener("close", () => {
  const isStale = !dialog.open && location.hash.startsWith("#submission=");
  if (isStale) history.replaceState(null, "", location.pathname + location.search);
});

document.addEventListener("click", ({ target }) => {
  if (target === dialog) dialog.close(); // the backdrop
  if (target.matches("button.more")) {
    const before = target.previousElementSibling;
    const list = before.querySelector(".list") ?? before;
    const firstHidden = [...list.children].find((item) => !item.checkVisibility());
    list.classList.add("whole");
    target.remove();
    firstHidden.tabIndex = -1;
    firstHidden.focus({ preventScroll: true });
  }
});

let closedBeforePrint = [];
addEventListener("beforeprint", () => {
  closedBeforePrint = all("details:not([open])");
  for (const group of closedBeforePrint) group.open = true;
  fillExamples(document);
});
addEventListener("afterprint", () => {
  for (const group of closedBeforePrint) group.open = false;
});
