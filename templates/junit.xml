<?xml version="1.0" encoding="UTF-8"?>
{% set errors = 1 if result.status == "error" else 0 %}
<testsuites name="{{ result.name }}" tests="{{ total.total() + errors }}" failures="{{ total["failed"] }}" errors="{{ errors }}" skipped="{{ total["skipped"] + total["waived"] }}" time="{{ "%.3f" | format(result.provenance.seconds) }}">
{% if errors %}
<testsuite name="{{ result.name }}" tests="1" failures="0" errors="1" skipped="0">
<testcase classname="{{ result.name }}" name="run"><error message="{{ (result.error or "").partition("\n")[0] }}">{{ (result.error or "") | lines }}</error></testcase>
</testsuite>
{% endif %}
{% for evaluation in result.evaluations %}
{% set count = counts[loop.index0] %}
<testsuite name="{{ evaluation.name }}" tests="{{ count.total() }}" failures="{{ count["failed"] }}" errors="0" skipped="{{ count["skipped"] + count["waived"] }}">
{% for name, check in cases(evaluation.gates) %}
<testcase classname="{{ evaluation.name }}{% if check.model is not none %}.{{ check.model }}{% endif %}" name="{{ name }}">
{%- if check.status == "failed" %}<failure message="{{ check.message }}">{{ check.message }}</failure>
{%- elif check.status in ("skipped", "waived") %}<skipped message="{{ check.status }}: {{ check.message }}"/>
{%- else %}<system-out>{{ check.status }}: {{ check.message }}</system-out>
{%- endif %}</testcase>
{% endfor %}
</testsuite>
{% endfor %}
</testsuites>
