// Asks again for a page that is not ready. The Refresh header would only scroll, where the address names a step.
setTimeout(() => location.reload(), 700);
