import { useMemo } from "react";

/**
 * A frame resolves links against the editor's address, which it may not load. So links within the report get
 * the frame's own address, and others become text.
 */
function keepLinksInside(html: string): string {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const link of page.querySelectorAll("a[href], area[href]")) {
    const target = link.getAttribute("href") ?? "";
    if (target.startsWith("#")) link.setAttribute("href", `about:srcdoc${target}`);
    else {
      link.removeAttribute("href");
      link.setAttribute("title", `Open the saved report to follow this link: ${target}`);
    }
  }
  return page.documentElement.outerHTML;
}

export function Report({ html }: { html: string }) {
  const page = useMemo(() => keepLinksInside(html), [html]);
  return <iframe title="Report" sandbox="" srcDoc={page} />;
}
