"""Word lists that every topic shares, in the notation of `topics`."""


def words(text: str) -> list[str]:
    return [word.replace("_", " ") for word in text.split()]


WOMEN = words("""Ada Agnes Aiko Alice Amara Amelia Ana Anna Astrid Beatrice Bianca Camille Carmen
    Chloe Clara Dalia Daphne Diana Edith Elena Elif Emily Emma Esther Eva Farah Fatima Fiona Freya
    Grace Greta Hana Hannah Helen Imani Ines Irene Isabel Jane Joan Julia Karin Keiko Laura Layla
    Leila Lena Lily Lucia Lucy Mabel Margaret Maria Marie Marta Mary Maya Mei Miriam Nadia Naomi
    Nina Nora Olga Olivia Paula Petra Priya Rachel Rosa Ruth Sara Sarah Selma Sofia Susan Tanya
    Teresa Uma Vera Wanda Yara Yuki Zara Zoe""")
MEN = words("""Aaron Adam Ahmed Albert Ali Anders Andre Anton Arjun Arthur Ben Boris Bruno Carl
    Carlos Charles Chen Daniel David Diego Dmitri Edgar Edward Emil Eric Felix Frank George Hans
    Hassan Henry Hiro Hugo Ian Ibrahim Isaac Ivan Jack Jacob James Jamal John Jonas Jorge Joseph
    Kenji Kofi Lars Leo Louis Luca Marco Mark Martin Mateo Michael Milan Nikolai Noah Omar Oscar
    Pablo Paul Pedro Peter Pierre Rafael Ravi Robert Samuel Simon Stefan Tariq Thomas Tom Victor
    Walter Wei William Yusuf""")
SURNAMES = words("""Adams Baker Banerjee Becker Brown Carter Castro Clark Cohen Costa Diaz Dubois
    Evans Fischer Garcia Green Gupta Haddad Hall Hansen Hill Hughes Ito Jensen Jones Khan Kim King
    Kowalski Lee Lopez Meyer Miller Moreau Morgan Murphy Nguyen Novak O'Brien Park Patel Petrov Reed
    Rossi Sato Schmidt Silva Singh Smith Stone Tanaka Taylor Turner Walker Wang Ward Weber White
    Wilson Wood Young Zhang""")
CITIES = words("""Accra Amsterdam Athens Bergen Berlin Bogota Boston Bristol Brussels Buenos_Aires
    Cairo Cape_Town Chicago Copenhagen Dakar Delhi Denver Dublin Edinburgh Florence Geneva Glasgow
    Hamburg Hanoi Havana Helsinki Hong_Kong Istanbul Jakarta Krakow Kyoto Lagos Leeds Lima Lisbon
    London Los_Angeles Lyon Madrid Manila Melbourne Milan Montreal Moscow Mumbai Munich Nairobi
    Naples New_Orleans New_York Osaka Oslo Oxford Paris Prague Quito Riga Rome San_Diego Santiago
    Seattle Seoul Seville Shanghai Stockholm Sydney Tokyo Toronto Tunis Turin Venice Vienna Warsaw
    Zurich""")
COUNTRIES = words("""Argentina Australia Austria Belgium Brazil Canada Chile China Denmark Egypt
    England Finland France Germany Ghana Greece Iceland India Ireland Italy Japan Kenya Mexico
    Morocco Nepal New_Zealand Norway Ohio Oregon Peru Poland Portugal Scotland South_Africa Spain
    Sweden Texas Turkey Vietnam Wales""")
NATIONALITIES = words("""American Brazilian British Canadian Chinese Czech Danish Dutch Egyptian
    French German Greek Indian Irish Italian Japanese Kenyan Mexican Polish Russian Scottish Spanish
    Swedish Swiss""")
SPOTS = words("""in_the_attic in_the_cellar in_the_garden in_the_kitchen in_the_park in_the_square
    in_the_village in_the_capital in_the_courtyard in_the_garage in_the_old_town in_the_mountains
    in_the_main_hall at_the_airport at_the_docks at_the_fair at_the_office at_the_university
    at_the_railway_station at_the_farm on_the_beach on_the_coast on_the_roof near_the_border
    near_the_church behind_the_stables beside_the_pond outside_the_gates under_the_arches""")
INSTITUTIONS = words("College Institute University Hall Academy Observatory Hospital Park Gallery")
GROUPS = words("Company Society Council Trust Guild Foundation Brothers Group Committee Navy")
CROWDS = words("volunteers monks students villagers soldiers workers researchers nuns sailors")
KIN = words("friend cousin assistant partner rival colleague neighbour pupil successor")
OFFICES = words("""director owner keeper manager president chairman treasurer patron curator head
    secretary founder leader guardian sponsor champion captain""")

# Made-up names are a start, sometimes a middle, and an end.
STARTS = words("""Al Ash Bar Bel Bor Bran Cal Car Cor Dal Dor Dun El Es Fal Fen Gal Gor Hal Har Hol
    Il Jar Kal Kel Kor Lan Lin Lor Mar Mel Mor Nar Nor Ol Or Pel Pen Quin Ran Ros Sal Sel Stan Tal
    Thor Tor Ul Val Ver Wal Win Yar Zel""")
MIDDLES = words("a e i o en er in ar el ol")
SURNAME_ENDS = words("""son sen man berg ski ov ez etti ini ton ley well wood stein ard escu akis
    ura oto ani ier quist land ford by rick""")
TOWN_ENDS = words("""ton ville burg ford mouth field haven stad grad port wick dale bury holm ona
    ia minster borough""")
BRAND_ENDS = words("ex tron ix co via tek ium ora")
TOWN_PREFIXES = words("Port San New East West Fort Lake North Saint Upper")
MONTHS = words("""January February March April May June July August September October November
    December""")
WEEKDAYS = words("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
SEASONS = words("spring summer autumn winter")

SOCIAL_VERBS = words("""marry meet/met hire defeat teach/taught interview succeed replace train
    visit rescue appoint invite beat/beat/beaten recruit dismiss nominate thank arrest call coach
    mentor employ challenge help photograph treat introduce accompany""")
# Verbs with no object. After a colon is the word that leads to the place, if it is not "in".
LIFE_VERBS = words("""live work study settle teach/taught retire arrive stay graduate lecture train
    serve perform speak/spoke/spoken land marry compete enlist preach camp/camped farm vanish
    reappear volunteer grow_up/grew_up/grown_up move:to travel/travelled:to return:to sail:to
    go/went/gone:to emigrate:to flee/fled:to fly/flew/flown:to drive/drove/driven:to walk:to
    relocate:to escape:to come/came/come:to""")
LIFE_PASSIVES = words("""raise educate elect arrest crown honour imprison knight wound ordain
    promote interview see/saw/seen""")
THING_VERBS = words("""appear reappear disappear vanish arrive remain survive surface resurface
    fail succeed flourish debut""")
PLACE_VERBS = words("open close reopen collapse burn_down/burned_down flood expand stand/stood")
OCCASIONS = words("""war strike flood festival meeting trial wedding earthquake storm election
    concert fire battle rebellion drought conference lecture voyage famine auction eruption""")
OCCASION_VERBS = words("""begin/began/begun end start happen occur/occurred finish resume
    take_place/took_place/taken_place""")
SYNONYMS = {
    "build": "construct", "construct": "build/built", "erect": "build/built", "found": "start",
    "establish": "found", "start": "found", "buy": "purchase", "purchase": "buy/bought",
    "acquire": "buy/bought", "repair": "fix", "mend": "repair", "fix": "repair",
    "discover": "find/found", "find": "discover", "complete": "finish", "finish": "complete",
    "compose": "write/wrote/written", "draft": "write/wrote/written", "invent": "create",
    "devise": "invent", "create": "make/made", "restore": "repair", "run": "manage",
    "manage": "run/ran/run", "finance": "fund", "examine": "study", "demolish": "destroy",
}  # fmt: skip

ADJECTIVES = words("""old new first famous large small original last second great little modest
    remarkable unusual splendid curious elegant forgotten celebrated simple""")
TITLE_WORDS = words("""Silent Broken Golden Distant Hidden Last Winter Crimson Hollow Endless Quiet
    Wandering Bitter Burning Secret Lonely""")
TITLE_NOUNS = words("""Harbour Garden Road River Mirror Orchard Tide Kingdom Stranger Voyage Shadow
    Promise Meadow Season Crossing Flame""")
QUALIFIERS = words("""of_the_same_name with_the_blue_crest that_everyone_admired of_the_district
    from_the_old_estate for_the_poor for_children of_the_royal_household that_nobody_wanted
    with_three_sections about_the_sea of_the_north""")
ADVERBS = words("later finally also first eventually quickly quietly then reportedly soon")
OPENERS = words("""however later meanwhile eventually afterwards in_the_end years_later
    according_to_the_records after_a_long_delay despite_the_cost soon_afterwards to_general_surprise
    with_little_warning against_all_advice""")
TAILS = words("""after_a_long_dispute despite_strong_objections with_great_care at_great_expense
    for_a_small_fee without_any_help during_a_storm as_a_favour with_borrowed_money
    for_the_first_time after_months_of_work to_wide_acclaim under_a_false_name by_chance
    before_a_large_crowd in_secret on_a_whim as_part_of_a_wider_plan with_mixed_results""")

# Sentences that answer nothing. Their names and numbers are there to be passed over.
ASIDES = (
    "few records of the period survive",
    "the work took {number} days",
    "it was a {adjective} achievement",
    "about {number} {crowd} came to watch",
    "the cost came to {number} pounds",
    "many {nationality} {crowd} still tell the story",
    "opinion among the {crowd} was divided",
    "nobody expected so much attention",
    "the news spread quickly",
    "today the {thing} attracts {number} visitors a year",
    "the {thing} is still well known",
    "any {adjective} {thing} can be hard to look after",
    "the weather that year was unusually harsh",
    "money was short, and progress was slow",
    "{town} had only {number} inhabitants at the time",
    "{surname}'s account of the matter is lost",
    "the {nationality} press took little notice",
    "there were more than {number} letters of complaint",
    "historians still argue about the details",
    "the people of {town} were delighted",
    "no {modifier} {other} had ever been {participle} before",
    "every {role} wanted to see it {participle}",
    "it is often mistaken for the {modifier} {other}",
    "the {other}, however, was never {participle}",
    "{town} is known for its {modifier} {other} and its {adjective} {thing}",
    "the {role} thought that the {other} was too {adjective}",
    "some {crowd} would rather have {participle} the {other}",
    "it has {number} parts and resembles the {modifier} {other}",
)
