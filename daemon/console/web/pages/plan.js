// Writing, checking and submitting a plan. The daemon reads no file for a browser, so those that a plan names are sent.
import {command, fill, h, picker, table, write} from '../dom.js';
import {base64, call, untilStopped} from '../link.js';
import {bench} from '../status.js';
import {counted, duration, limitsText, quantity} from '../units.js';
import {noBench} from './bench.js';

const mostBytes = 40e6;
const largestPlan = 8 << 20;

export function editPlan(name, text) {
  Object.assign(sessionStorage, {planName: name, plan: text});
  location.hash = '#/runs/new';
}

function example() {
  const first = (kind) => bench.devices.find(({kinds}) => kinds.includes(kind))?.name;
  const axis = bench.parameters.find(
    ({name, unit}) =>
      unit === 'm' &&
      bench.devices.some((device) => device.kinds.includes('axis') && name.startsWith(`${device.name}.`)),
  );
  return (
    `name: line scan\nsweep:\n  - ${axis?.name ?? 'x.position'}: {from: 0 um, to: 99 um, points: 100}\n` +
    `measure: [${first('meter') ?? first('camera') ?? 'meter'}]`
  );
}

const forecastText = ({points, seconds, bytes, pace, needs_operator: needsOperator}) =>
  `${counted(points, 'point')}, ${seconds < 1 ? '' : 'about '}${duration(seconds)} and ${quantity(bytes, 'B', 2)}.` +
  (pace ? ` The pace is set by ${pace}.` : '') +
  (needsOperator ? ' It will ask for the operator.' : '');

export function planPage() {
  if (!bench.present) return noBench();
  const title = h('h2', sessionStorage.planName ?? 'plan.yaml');
  const editor = h('textarea', {
    'aria-label': 'The plan',
    spellcheck: false,
    placeholder: example(),
    value: sessionStorage.plan ?? '',
    wrap: 'off',
  });
  const outcome = h('div.outcome', {role: 'status'});
  const attachments = h('p.note');
  let named = new Map(); // By the path that the daemon asked for.
  let folder = new Map();

  function edited() {
    fill(outcome);
    // A plan too long for the browser's storage is merely not kept.
    if (editor.value.length < 1e6) Object.assign(sessionStorage, {planName: title.textContent, plan: editor.value});
  }

  async function open([file]) {
    if (file.size > largestPlan) throw new Error(`${file.name} is over 8 MiB, and so is not a plan.`);
    editor.value = await file.text();
    write(title, file.name);
    [named, folder] = [new Map(), new Map()];
    write(attachments, '');
    edited();
  }

  async function send(method, goOn) {
    const path = title.textContent;
    const files = {[path]: await base64(new Blob([editor.value]))};
    for (let bytes = 0; ; ) {
      try {
        goOn();
        return await call(method, {path, files});
      } catch (error) {
        const file = error.missing && (named.get(error.missing) ?? folder.get(error.missing.replace(/^(\.\/)+/, '')));
        if (!file || Object.hasOwn(files, error.missing)) throw error;
        bytes += file.size;
        if (bytes > mostBytes) throw new Error('The plan’s files are over 40 MB. Use “lightbench run”.');
        named.delete(error.missing);
        files[error.missing] = await base64(file);
        named.set(error.missing, file);
        write(attachments, `Sent with it: ${[...named.keys()].join(', ')}`);
      }
    }
  }

  function refuse(error) {
    if (error.missing) {
      return fill(
        outcome,
        h('p.problem', `The plan names ${error.missing}, which has to be sent with it.`),
        h(
          'div.actions',
          picker('Choose that file', {}, ([file]) => named.set(error.missing, file) && check()),
          picker('Choose the plan’s folder', {webkitdirectory: true}, (files) => {
            folder = new Map(files.map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ''), file]));
            return check();
          }),
        ),
      );
    }
    fill(outcome, h('p.problem', error.message));
    const line =
      error.message.startsWith(`${title.textContent}:`) &&
      parseInt(error.message.slice(title.textContent.length + 1), 10);
    if (!line) return;
    const lines = editor.value.split('\n');
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    editor.focus();
    editor.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  }

  const checkThen = (then) =>
    command(async () => {
      fill(outcome, h('p.note', 'Checking…'));
      const goOn = untilStopped();
      await send('Runs/Check', goOn).then((forecast) => then(forecast, goOn), refuse);
    });
  const check = checkThen((forecast) =>
    fill(
      outcome,
      h('p.good', `✓ The plan is sound: ${forecastText(forecast)}`),
      forecast.warnings.map((warning) => h('p.problem', warning)),
    ),
  );
  let warned = null;
  const submit = checkThen(async (forecast, goOn) => {
    // Warnings are read before anything moves.
    if (forecast.warnings.length > 0 && warned !== editor.value) {
      warned = editor.value;
      return fill(
        outcome,
        forecast.warnings.map((warning) => h('p.problem', warning)),
        h('p', 'Submit again to run it anyway.'),
      );
    }
    await send('Runs/Submit', goOn).then(({run}) => (location.hash = `#/runs/${run}`), refuse);
  });
  editor.oninput = edited;
  editor.onkeydown = (event) => !(event.key === 'Enter' && (event.ctrlKey || event.metaKey)) || check();

  const takes = (parameter) =>
    [parameter.numeric && limitsText(parameter), ...parameter.choices].filter(Boolean).join(', ');
  return h(
    'div.page',
    h('div.crumbs', h('a', {href: '#/runs'}, '← Runs')),
    h('div.title', h('h1', 'New run')),
    h(
      'div.planning',
      h(
        'section.card.editor',
        h('div.heading', title, picker('Open a plan…', {accept: '.yaml,.yml'}, open)),
        editor,
        attachments,
        h(
          'div.actions',
          h('button', {onclick: check}, 'Check'),
          h('button.primary', {onclick: submit}, 'Submit'),
          h('span.note', 'Checking moves nothing.'),
        ),
        outcome,
      ),
      h(
        'section.card.reference',
        h('div.heading', h('h2', 'What a plan can set')),
        table(
          [],
          bench.parameters.filter(({settable}) => settable).map((each) => [h('code', each.name), takes(each)]),
        ),
      ),
    ),
  );
}
