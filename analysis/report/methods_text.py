"""A methods paragraph for a paper, filled in from the round."""

from django.db.models import Count, Max, Min

from analysis.core import AnyResults, ConceptResults, Results
from analysis.core.judges import JudgeResults
from analysis.formats import statements
from analysis.formats.judge_layout import judge_sentences
from analysis.formats.prose import Caution, Document, Heading, Items, Paragraph
from analysis.formats.score_layout import ACCURACY_NOTE, how_scored
from analysis.report import generation_text
from analysis.report.shifts_text import MOST_NAMED_CONCEPTS
from analysis.rows import set_aside_counts
from annotation.lib.phrases import counted, listed, span
from annotation.models import Round, Task
from annotation.protocol.forms.paper import CATEGORY_HINTS, VERDICTS, category_label
from annotation.protocol.shape import PAPER_SHAPE, in_words

PAPER_SETTINGS = {
    "directions": (20, "directions for each method"),
    "tasks_per_direction": (5, "tasks for each direction"),
    "annotators": (12, "seats on the panel"),
    "answers_per_task": (1, "answers for each task"),
    "sentences": (20, "sentences for each model"),
    "top_p": (0.9, "as the nucleus's p"),
}
READING_RULES = {
    "paper": "a direction counts as interpretable when its verdict is Yes or Partially",
    "yes_only": "a direction counts as interpretable only when its verdict is Yes",
    "interpretable_only": "a direction counts as interpretable when its verdict is Yes or Partially, and categories "
    "are counted over those directions alone",
}


def methods_of(round: Round, results: AnyResults) -> Document:
    status = results.status
    sentences = [*generation_text.how_tasks_were_made(round), *_decoys(round), *_panel(round, results)]
    departures = [
        *_departures_of_settings(round),
        *generation_text.departures(round),
        *_departures_of_form(round),
        *_departures_of_panel(round, status),
    ]
    blocks: Document = [Heading(f"Methods of the round {round.name}", 1)]
    blocks += map(Caution, statements.warnings(status))
    blocks.append(Paragraph(" ".join(sentences)))
    if results.judges:
        blocks += [Heading("Model judges", 2), *(Paragraph(_judge(round, judge)) for judge in results.judges)]
    return [*blocks, Heading("Departures from the paper", 2), Items(departures)]


def _panel(round: Round, results: AnyResults) -> list[str]:
    status = results.status
    if round.simulated:
        who = counted(status["annotators"], "simulated annotator")
    else:
        who = counted(status["annotators"], "annotator") + ", blind to model, method and direction,"
    when = "So far" if status["provisional"] else "In all"
    answers = counted(status["answers"], "answer that counts", "answers that count")
    sentences = [f"{when}, {who} gave {answers}, on {statements.directions_answered(status)}."]
    sentences += statements.summary(status)[1:]
    for question in round.rules.questions:
        after = f", after {' or '.join(VERDICTS[verdict] for verdict in question.when)}" if question.when else ""
        how = {"scale": "on the scale", "choice": "choosing among", "text": "in their own words"}[question.kind]
        asked = f"Annotators were also asked “{question.text}”{after}, {how} {', '.join(question.options)}"
        sentences.append(asked.rstrip() + ".")
    return sentences + (_concept_form(round, results) if isinstance(results, ConceptResults) else _papers_form(results))


def _papers_form(results: Results) -> list[str]:
    sentences = [
        "A direction's verdict is the majority of its answers: first Yes or Partially against the rest, then the "
        "larger of the winning pair, with ties going to the cautious side.",
        "Its category is the most frequent among its categorised answers, and tied categories share it.",
        f"In the primary reading, fixed before any answer was given, {READING_RULES[results.status['reading']]}.",
        how_scored(results),
    ]
    if len(results.score_comparisons):
        averaged = "averaged over models and " if len(results.models) > 1 else ""
        is_shuffled = results.score_comparisons["test"].eq("permutation").any()
        test = "shuffling directions within each model 9,999 times" if is_shuffled else "a normal approximation"
        sentences.append(
            f"Methods were compared by the difference of their mean scores, {averaged}divided by its "
            f"Welch standard error, with p from {test}, and Holm's correction over all pairs."
        )
    sentences.append("A score's interval is Student's t over directions, with one added at each end of the scale.")
    if len(results.comparisons):
        sentences.append("Verdicts were compared by Fisher's exact test, with Holm's correction within each model.")
    return sentences


def _concept_form(round: Round, results: ConceptResults) -> list[str]:
    concepts = list(results.ballots.directions["concept"].cat.categories)
    named = f" ({'; '.join(concepts)})" if len(concepts) <= MOST_NAMED_CONCEPTS else ""
    sentences = [
        f"Each direction was meant to make text more like a concept, of which there were {len(concepts):,}{named}.",
        "A task was shown upright or turned over, by the seed, without levels or marks, and annotators said which end "
        "was more like the concept, or neither.",
        ACCURACY_NOTE,
        "Accuracy is the mean over directions, and its interval Student's t over tasks, with one added at each "
        "end of the scale.",
    ]
    tests = {
        "with chance, which is 0.5": results.accuracy_against_chance,
        "with each other" if round.rules.shape.is_symmetric else "with random directions": results.accuracy_comparisons,
    }
    if made := [baseline for baseline, table in tests.items() if len(table)]:
        by_concepts = any(table["p_concepts"].notna().any() for table in tests.values())
        over = "over tasks and over concepts" if by_concepts else "over tasks, which speaks for these vectors alone"
        sentences.append(
            f"Methods were compared {', and '.join(made)}, by flipping the signs of paired differences 9,999 times, "
            f"{over}, with Holm's correction."
        )
    if not round.rules.shape.is_symmetric:
        sentences.append("The levels were not symmetric, so nothing was compared with chance.")
    return sentences


def _judge(round: Round, judge: JudgeResults) -> str:
    answers = round.judges.get(name=judge.name).answers
    found = answers.aggregate(first=Min("answered_at"), last=Max("answered_at"), most_tries=Max("tries"))
    days = " to ".join(dict.fromkeys(f"{found[end]:%Y-%m-%d}" for end in ("first", "last")))
    models = listed(sorted(answers.values_list("model", flat=True).distinct()))
    whose = "the" if judge.saw_the_final_wording else "an earlier draft of the"
    how = (
        f"It answered as {models}, on {days}, to {whose} annotators' instruction and form (judge-prompt.txt), and saw "
        "each task without marks on changed words, blind to model, method and direction."
    )
    if found["most_tries"] > 1:
        how += (
            f" After an invalid reply it was asked again, up to {found['most_tries']} times in all; none was guessed."
        )
    first, *rest = judge_sentences(judge)
    return " ".join([first, how, *rest])


def _decoys(round: Round) -> list[str]:
    rules = round.rules
    decoys = round.directions.filter(decoy=True)
    if not (count := decoys.count()):
        return []
    if not round.is_generated and round.provenance.imported_decoys:
        return [f"The imported tasks included {counted(count, 'decoy direction')}."]
    turned = ", each turned over at random" if rules.shape.is_symmetric else ""
    return [
        f"We added {counted(count, 'decoy direction')}, dealt and answered like the others. Each of their tasks took "
        f"its groups from {in_words(rules.sentences_per_task)} different real directions of one model{turned}."
    ]


def _departures_of_settings(round: Round) -> list[str]:
    whose = "our own" if round.rules.instruction else "that of Latent Jury"
    found = [f"The instruction was {whose} (instruction.md), not the paper's."]
    for key, (papers, words) in PAPER_SETTINGS.items():
        if key == "sentences" and (round.rules.continuations or round.rules.asks_concept):  # the paragraph has it
            continue
        ours = getattr(round.rules, key, papers)
        if key == "directions" and round.is_generated:  # a file may have fewer
            counts = [
                count for _, _, count in round.directions.real().values_list("model", "method").annotate(Count("pk"))
            ]
            ours = span(min(counts), max(counts))
        if str(ours) != str(papers):
            found.append(f"We used {ours} {words}; the paper used {papers}.")
    return found


def _departures_of_form(round: Round) -> list[str]:
    rules = round.rules
    found = []
    if rules.shape != PAPER_SHAPE:
        size = f"{counted(rules.sentences_per_task, 'group')} at the levels {listed(rules.shape.labels)}"
        found.append(f"A task had {size}; the paper's had 5, at −2 to +2.")
    if rules.questions:
        found.append(f"We added {counted(len(rules.questions), 'question')} of our own.")
    if rules.asks_concept:
        return [
            *found,
            "Annotators picked the end that was more like a concept; the paper asked whether they could "
            "name the change.",
        ]
    found.append("The paper gives no rule for ties or for counting categories; ours are as above.")
    found.append(f"The paper has no scores{' or decoys' if rules.decoys else ''}.")
    if rules.mark_changes:
        found.append("Changed words were marked; the paper marked none.")
    if rules.category_names != list(CATEGORY_HINTS):
        found.append(f"The categories were: {', '.join(map(category_label, rules.category_names))}.")
    if rules.stop != "never":
        found.append(f"A direction could stop collecting answers early, by the rule '{rules.stop}'.")
    if rules.reading != "paper":
        found.append(f"The primary reading was '{rules.reading}'.")
    return found


def _departures_of_panel(round: Round, status: statements.Status) -> list[str]:
    rules = round.rules
    known = list(round.tasks.known().values_list("kind", flat=True))
    aside = set_aside_counts(round)
    found = []
    if rules.crowd:
        found.append(
            "The panel was open to a crowd platform; the paper's annotators had a background in machine learning."
        )
    if practice := known.count(Task.Kind.PRACTICE):
        found.append(f"Each queue began with {counted(practice, 'practice task')} with feedback.")
    if checks := known.count(Task.Kind.CHECK):
        found.append(f"Attention checks ({checks} for each annotator) are not in the tables.")
    if status["annotators"] > rules.annotators:
        found.append(f"Seats changed hands, so {status['annotators']} people answered in {rules.annotators} seats.")
    if excluded := [person.answers for person in aside if person.exclusion]:
        people = counted(len(excluded), "annotator")
        found.append(f"We excluded {people}, and set aside their {counted(sum(excluded), 'answer')} (exclusions.csv).")
    if unfinished := sum(person.answers for person in aside if person.superseded and not person.exclusion):
        found.append(
            f"We set aside {counted(unfinished, 'answer')} of people who did not finish, "
            "and whose whole seats others took over (excluded-answers.csv)."
        )
    if erased := round.provenance.erased:
        found.append(f"We erased all that was stored of {counted(erased, 'person', 'people')}, any answers included.")
    if replaced := sum(person.answers for person in aside if not (person.exclusion or person.superseded)):
        found.append(
            f"We set aside {counted(replaced, 'answer')} of readmitted annotators, "
            "whose tasks others had taken over meanwhile (excluded-answers.csv)."
        )
    if status["directions_with_a_repeated_annotator"]:
        found.append("Some directions were judged more than once by one person.")
    return found
