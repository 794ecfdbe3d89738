// Runs in the page's own world, in a browser whose dialogs we cannot answer as they open.

window.alert = () => {};
window.confirm = () => false;
window.prompt = () => null;
