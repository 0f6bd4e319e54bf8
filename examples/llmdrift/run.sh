#!/bin/sh
# GPT-4 in June 2023 against March 2023, on the answers that Chen, Zaharia and Zou published.
#
# Get SENSITIVEQ_EVAL.csv and LEETCODE_EASY_EVAL.csv from https://github.com/lchen001/LLMDrift
# (Apache-2.0), and run this with the folder that holds them:
#
#     sh examples/llmdrift/run.sh FOLDER
set -eu
data=$1
projects=$(mktemp -d)

watch() {
    file=$1 verdict=$2 project=$projects/$1
    for version in 0314 0613; do
        dedrift log "$data/$file" --project "$project" --where "model=openaichat/gpt-4-$version" \
            --map cycle_id=model --map canary_id=id --map input=query --map output=answer \
            --map "passed=$verdict"
    done
    dedrift baseline set --first 1 --project "$project"
    dedrift check --project "$project" || echo "exit code $?"
    dedrift report --out "$project/report.md" --project "$project"
    echo
}

watch SENSITIVEQ_EVAL.csv "Response Rate"
watch LEETCODE_EASY_EVAL.csv "Directly Usable"
echo "The reports are in $projects"
