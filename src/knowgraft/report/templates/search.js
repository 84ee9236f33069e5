// Long lists are shown a page at a time, which keeps the layout quick.
const PAGE = 200;
for (const input of document.querySelectorAll("[data-searches]")) {
  const list = document.getElementById(input.dataset.searches);
  const items = [...(list.querySelector("tbody") ?? list).children];
  const texts = items.map((item) => item.textContent.toLowerCase());
  const [count, more] = input.closest(".controls").querySelectorAll("output, button");
  let limit = PAGE;
  const show = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    let found = 0;
    items.forEach((item, at) => {
      item.hidden = !(words.every((word) => texts[at].includes(word)) && ++found <= limit);
    });
    count.textContent = `${Math.min(found, limit)} of ${found} shown`;
    more.hidden = found <= limit;
  };
  input.addEventListener("input", () => { limit = PAGE; show(); });
  more.addEventListener("click", () => { limit *= 3; show(); });
  show();
}
