<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{#- MkDocs lists files here, and Zensical lists pages. The page that the answers are set into is not published. #}
{%- for item in pages %}
{%- set address = (item.page or item).canonical_url %}
{%- if address and "/answers/merlin-shell" not in address %}
  <url><loc>{{ address | e }}</loc></url>
{%- endif %}
{%- endfor %}
</urlset>
