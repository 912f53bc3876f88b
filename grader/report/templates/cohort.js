const dialog = document.querySelector("dialog");
const rows = [...document.querySelectorAll("[data-place]")];

document.addEventListener("click", (event) => {
  if (event.target === dialog) dialog.close(); // the backdrop
  const row = rows.find((row) => `#${row.dataset.place}` === event.target.hash);
  if (!row) return;
  event.preventDefault();
  const pieces = row.dataset.pieces.split(" ").filter(Boolean);
  document.getElementById("whose").textContent =
    `${row.cells[0].textContent}: ${row.cells[4].textContent.trim()}`;
  document.getElementById("feedback").replaceChildren(
    ...pieces.map((number) => document.getElementById(`p${number}`).content.cloneNode(true)),
  );
  dialog.showModal();
  dialog.scrollTop = 0;
});

document.querySelector("input").addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
});
