// Highlights %%cuda cells as C++, and serves the export menu.
// Lab loads this file as it is: there is no build step.
(() => {
  const CPP = "text/x-c++src";

  function follow(notebook) {
    const followed = new WeakSet();

    function followCell(cell) {
      const update = () => {
        if (/^\s*%%cuda\b/.test(cell.sharedModel.getSource())) cell.mimeType = CPP;
        else if (cell.mimeType === CPP) cell.mimeType = notebook.codeMimetype;
      };
      cell.contentChanged.connect(update);
      // Lab resets every cell's language when a kernel starts. Answer after its editors have.
      cell.mimeTypeChanged.connect(() => queueMicrotask(update));
      update();
    }

    function followNewCells() {
      for (const cell of notebook.model?.cells ?? []) {
        if (cell.type === "code" && !followed.has(cell)) {
          followed.add(cell);
          followCell(cell);
        }
      }
    }

    notebook.model.cells.changed.connect(followNewCells);
    followNewCells();
  }

  // Lab would label an exporter with the name of its entry point.
  const EXPORTS = {
    html: "HTML, with everything in the notebook",
    warplab_html: "Warplab handout: HTML",
    warplab_notebook: "Warplab handout: student notebook",
    warplab_pdf: "Warplab handout: PDF",
    warplab_pdf_solutions: "Warplab handout: PDF with solutions",
  };

  const exporting = {
    id: "warplab-cuda:exporting",
    autoStart: true,
    activate({ commands, serviceManager }) {
      const labelOf = commands.label.bind(commands);
      commands.label = (id, args) => {
        const label = id === "notebook:export-to-format" && EXPORTS[args?.format];
        return labelOf(id, label ? { ...args, label } : args);
      };
      serviceManager.events.stream.connect((_, { schema_id, text }) => {
        if (schema_id !== "urn:warplab:notice") return;
        // Lab cuts a notification at 140 characters.
        const actions = text.length > 140 ? [{ label: "Read all", callback: () => alert(text) }] : [];
        const options = { autoClose: false, actions };
        commands.execute("apputils:notify", { message: text, type: "warning", options });
      });
    },
  };

  // Lab expects a webpack container: `init` receives Lab's own modules, and `get` gives ours.
  let shared;
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["warplab-cuda"] = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const [notebookModule] = Object.values(shared["@jupyterlab/notebook"]);
      const { INotebookTracker } = (await notebookModule.get())();
      const plugin = {
        id: "warplab-cuda:highlighting",
        autoStart: true,
        requires: [INotebookTracker],
        activate(app, tracker) {
          tracker.forEach((panel) => follow(panel.content));
          tracker.widgetAdded.connect((_, panel) => follow(panel.content));
        },
      };
      return () => ({ __esModule: true, default: [plugin, exporting] });
    },
  };
})();
