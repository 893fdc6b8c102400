// Building the page. Text is only ever added as text, so a name cannot become markup.

/** Such as `h('button.primary', {onclick}, 'Go')`. Properties that begin with `aria-` or `data-` are attributes. */
export function h(description, ...content) {
  const [tag, ...classes] = description.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (content[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(content.shift())) {
      if (name.includes('-') || name === 'role') element.setAttribute(name, value);
      else element[name] = value;
    }
  }
  return fill(element, content);
}

export function fill(element, ...content) {
  element.replaceChildren(...content.flat(Infinity).filter((item) => item || item === 0));
  return element;
}

/** Leaves equal text alone, so that it can be selected and is not read out again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Writes a message, and hides its element while there is none. */
export function tell(element, text) {
  write(element, text ?? '');
  element.hidden = !text;
}

// The API's maps come in any order.
const inOrder = (_, value) =>
  value?.constructor === Object ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : value;

/** A function that calls `draw` only with data that has changed, which keeps focus and selections. */
export function whenChanged(draw) {
  let last;
  return (...data) => {
    const now = JSON.stringify(data, inOrder);
    if (now !== last) draw(...data);
    last = now;
  };
}

/** `options` are texts, or pairs of value and text. */
export function setOptions(select, options, chosen = select.value) {
  fill(
    select,
    options
      .map((each) => (Array.isArray(each) ? each : [each, each]))
      .map(([value, text]) => h('option', {value, selected: String(value) === String(chosen)}, text)),
  );
  return select;
}

export const labelled = (text, control) => h('label.field', h('span', text), control);

export const table = (headings, rows) =>
  h(
    'div.scrolls',
    h(
      'table',
      headings.length > 0 &&
        h(
          'thead',
          h(
            'tr',
            headings.map((text) => h('th', {scope: 'col'}, text)),
          ),
        ),
      h(
        'tbody',
        rows.map((cells) =>
          h(
            'tr',
            cells.map((cell) => h('td', cell)),
          ),
        ),
      ),
    ),
  );

export const empty = (title, ...text) => h('div.empty', h('h2', title), h('p', text));

const noticeBox = document.querySelector('#notice');
let noticeTimer;
noticeBox.querySelector('button').onclick = () => (noticeBox.hidden = true);

/** A failure stays until it is dismissed or replaced. */
export function notice(text, {stays = false} = {}) {
  write(noticeBox.firstElementChild, text);
  noticeBox.hidden = false;
  clearTimeout(noticeTimer);
  if (!stays) noticeTimer = setTimeout(() => (noticeBox.hidden = true), 4000);
}

/** An event handler that runs `action` once at a time, and shows its failure. */
export function command(action) {
  let busy = false;
  return async (event) => {
    if (busy) return;
    busy = true;
    try {
      await action(event);
    } catch (error) {
      notice(error.message, {stays: true});
    }
    busy = false;
  };
}

/** A button that asks for files, and hands them to `take`. `more` are properties of the file input. */
export function picker(label, more, take) {
  const input = h('input', {type: 'file', hidden: true, ...more});
  input.onchange = command(async () => {
    const files = [...input.files];
    input.value = '';
    if (files.length > 0) await take(files);
  });
  return [h('button', {onclick: () => input.click()}, label), input];
}

/** Makes a button need a second press. A double click or a held key is not one. */
export function twoPresses(button, question, action) {
  const label = button.textContent;
  let armedAt = 0;
  let timer;
  const disarm = () => {
    armedAt = 0;
    clearTimeout(timer);
    button.classList.remove('armed');
    button.textContent = label;
  };
  button.onblur = disarm;
  button.onkeydown = (event) => {
    if (event.repeat && event.key === 'Enter') event.preventDefault();
  };
  button.onclick = (event) => {
    if (armedAt === 0) {
      armedAt = event.timeStamp;
      timer = setTimeout(disarm, 5000);
      button.classList.add('armed');
      button.textContent = question;
    } else if (event.timeStamp - armedAt > 300) {
      disarm();
      action(event);
    }
  };
  return button;
}

export const isTyping = (event) =>
  event.ctrlKey ||
  event.metaKey ||
  event.altKey ||
  event.target.matches?.('input:not([type=checkbox]), textarea, select');
