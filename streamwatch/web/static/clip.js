// Plays an alert's clip. It is fetched whole, as some browsers play only what they can seek in.

import { $, element, onClick, toast, whileBusy } from "./common.js";

onClick("[data-clip]", async (button) => {
  const response = await whileBusy(button, () => fetch(button.dataset.clip).catch(() => null));
  if (!response?.ok) throw new Error("The clip cannot be loaded.");
  const video = element("video", { src: URL.createObjectURL(await response.blob()), controls: true, autoplay: true, muted: true });
  video.onerror = () => (video.remove(), toast("This browser cannot play this camera's kind of video. Download the clip instead."));
  $("#player").replaceChildren(video);
  video.scrollIntoView({ block: "nearest" });
});
