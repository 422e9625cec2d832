# A target for each figure and table, and for models, scorecards, report and findings.

for name in targets.names(PLAN):

    rule:
        name:
            name
        input:
            RULES.target(name),
        localrule: True
